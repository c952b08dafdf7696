#pragma once

// The link on which the queue manager says whether and how a topic is multicast, and hears this client's counts.

#include "services/client/multicast/terms.hpp"
#include "services/client/reconnecting_connection.hpp"

namespace tpmon::client {

class MulticastControlLink final : public Attachment {
 public:
  MulticastControlLink(const ReconnectingConnection& connection, std::string name, std::string topic,
                       bool publishes)
      : connection_(connection), name_(std::move(name)), topic_(std::move(topic)), publishes_(publishes) {}

  void serve(AmqpConnection& amqp) override;
  void forget() override { link_ = nullptr; }
  void close(AmqpConnection& amqp);

  // The last that it was told. Nothing if the topic is not multicast.
  std::optional<multicast::Terms> terms;
  std::optional<Refused> refusal;
  std::uint64_t messages = 0;
  std::uint64_t lost = 0;

 private:
  void attach(AmqpConnection& amqp);
  void report(AmqpConnection& amqp);

  const ReconnectingConnection& connection_;
  const std::string name_;
  const std::string topic_;
  const bool publishes_;
  pn_link_t* link_ = nullptr;
  Clock::time_point reported_at_;
};

}  // namespace tpmon::client
