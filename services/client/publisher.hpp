#pragma once

// A client's publications: through the queue manager, or to the group that it names.

#include <list>

#include "services/client/multicast/transmitter.hpp"
#include "services/client/multicast_control_link.hpp"
#include "services/client/sender.hpp"

namespace tpmon::client {

// It takes the connection's lock itself.
class Publisher {
 public:
  Publisher(ReconnectingConnection& connection, bool may_multicast);
  ~Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;

  void put(const std::string& queue, std::span<const Message> messages, const Committing& committing);
  // The message goes as it is.
  void send_one(const std::string& address, const Message& message, bool is_call);
  // Returns whether they were multicast.
  bool publish(const std::string& topic, std::span<const Message> messages, bool all_or_none,
               const Committing& committing);
  void flush();

 private:
  Sender::Batch batch_for(const std::string& address, std::span<const Message> messages);
  MulticastControlLink& control_link_of(ReconnectingConnection::Lock& lock, const std::string& topic);
  void close(std::string topic);
  multicast::Transmitter& transmitter_for(const multicast::Group& group);
  void use(multicast::Transmitter& transmitter, const std::function<void()>& call);

  ReconnectingConnection& connection_;
  const bool may_multicast_;
  Sender sender_{connection_};
  std::map<std::string, MulticastControlLink> control_links_;
  std::deque<std::string> topics_;  // The oldest control link's is first.
  std::list<multicast::Transmitter> transmitters_;
};

}  // namespace tpmon::client
