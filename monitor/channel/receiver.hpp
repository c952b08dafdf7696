#pragma once

// The two links of a receiving channel: for a sender's requests, and for the answers.

#include "monitor/channel/link.hpp"

namespace tpmon::channel {

std::shared_ptr<Link> make_receiver_link(Client& client, pn_link_t* native);

}  // namespace tpmon::channel
