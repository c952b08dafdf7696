#pragma once

// A sending channel's connection to its receiver. It belongs to one thread, and fails by throwing Refused.

#include "base/amqp/connection.hpp"
#include "monitor/gateway/catalog_follower.hpp"
#include "monitor/gateway/remote/protocol.hpp"

namespace tpmon::gateway {

class Partner {
 public:
  // The first of the channel's CONNAME list that admits it. `meanwhile` is called during every wait but idle().
  Partner(const Config& config, const mqsc::Object& channel, const net::Task& meanwhile);

  // The result points into this object, until the next request.
  protocol::Decoded ask(const std::string& request);
  void idle(int other, Clock::time_point until);

  [[nodiscard]] const std::string& name() const { return name_; }
  // With the keywords of DISPLAY CHSTATUS.
  [[nodiscard]] const Json& details() const { return details_; }

 private:
  void dial(const Config& config, const mqsc::Object& channel, Dialling dialling);

  std::optional<AmqpConnection> amqp_;
  pn_link_t* requests_ = nullptr;
  pn_link_t* answers_ = nullptr;
  std::string name_;
  Json details_;
  std::string answer_;
};

}  // namespace tpmon::gateway
