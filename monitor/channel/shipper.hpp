#pragma once

// One connection of a sending channel: it agrees with the receiver on the last batch, and then sends more.

#include "dbq/senders.hpp"
#include "monitor/admin/activity.hpp"
#include "monitor/channel/partner.hpp"

namespace tpmon::channel {

// Trying again would not help, or would lose or repeat messages.
class Halt : public Error {
 public:
  explicit Halt(const std::string& why) : Error(Reason::refused, why) {}
};

struct Voyage {
  dbq::Pipeline& pipeline;
  dbq::SenderId sender;
  const mqsc::Object& channel;
  Partner& partner;
  admin::Activity& activity;
  dbq::Source source;
  Task between_batches;  // Keeps the session's lease, and throws when it is time to leave.
  Task on_progress;      // The channel has shown that it works.
};

[[noreturn]] void ship(const Voyage& voyage);

}  // namespace tpmon::channel
