#pragma once

// One connection of a sending channel: it agrees with the receiver on the last batch, and then sends more.

#include "dbq/mq/sender_channels.hpp"
#include "monitor/gateway/remote/partner.hpp"
#include "monitor/trace/activity.hpp"

namespace tpmon::gateway {

// Trying again would not help, or would lose or repeat messages.
class Halt : public Error {
 public:
  explicit Halt(const std::string& why) : Error(Reason::refused, why) {}
};

struct SenderContext {
  dbq::Pipeline& pipeline;
  dbq::SenderChannelId sender;
  const mqsc::Object& channel;
  Partner& partner;
  trace::Activity& activity;
  dbq::Source source;
  net::Task between_batches;  // Keeps the session's lease, and throws when it is time to leave.
  net::Task on_progress;      // The channel has shown that it works.
};

[[noreturn]] void send_batches(const SenderContext& context);

}  // namespace tpmon::gateway
