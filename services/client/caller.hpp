#pragma once

// A client's calls. Their replies come to a temporary queue, which it keeps from one call to the next.

#include "services/client/publisher.hpp"
#include "services/client/receiver_link.hpp"

namespace tpmon::client {

class Caller {
 public:
  Caller(std::shared_ptr<ReconnectingConnection> connection, Publisher& publisher)
      : connection_(std::move(connection)), publisher_(publisher) {}

  // Throws Refused with 2033 if no reply comes in time.
  Message call(const std::string& queue, Message request, std::chrono::milliseconds timeout);

 private:
  ReceiverLink& replies();
  std::optional<Message> await_reply(const Message& request, Clock::time_point deadline);
  Message reply_or_whereabouts(const std::string& queue, const Message& request, std::chrono::milliseconds timeout);

  const std::shared_ptr<ReconnectingConnection> connection_;
  Publisher& publisher_;
  std::optional<ReceiverLink> replies_;
};

}  // namespace tpmon::client
