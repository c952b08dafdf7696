#pragma once

// The two links of a receiving channel: for a sender's requests, and for the answers.

#include "monitor/gateway/clients/link.hpp"

namespace tpmon::gateway {

std::shared_ptr<Link> make_receiver_link(Client& client, pn_link_t* native);

}  // namespace tpmon::gateway
