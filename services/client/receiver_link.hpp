#pragma once

// A receiver's link, and for a multicast subscription its ear on the group.

#include "services/client/inbox.hpp"
#include "services/client/multicast/listener.hpp"
#include "services/client/multicast_control_link.hpp"

namespace tpmon::client {

struct Source {
  std::string name;  // A queue, or a topic filter.
  bool is_topic = false;
  std::string durable_name;
  bool may_multicast = false;
  int prefetch = 1;
  bool is_for_replies = false;  // A temporary queue with no name, whose messages need no accept().
};

// It takes the connection's lock itself.
class ReceiverLink final : public Attachment {
 public:
  ReceiverLink(std::shared_ptr<ReconnectingConnection> connection, Source source);
  ~ReceiverLink();
  ReceiverLink(const ReceiverLink&) = delete;
  ReceiverLink& operator=(const ReceiverLink&) = delete;

  std::string name();
  std::optional<Message> get(std::chrono::milliseconds wait);
  void accept();
  // Leaves the last messages that it gave out of any accept(). They are released, uncharged, when it closes.
  void give_back(std::size_t count);
  void unsubscribe();
  // Whether it has given messages since the last accept().
  bool owes_accept();

 private:
  void serve(AmqpConnection& amqp) override;
  void forget() override;
  void end() override { listener_.reset(); }

  // Whether its messages stay on a queue until they are accepted.
  [[nodiscard]] bool keeps() const {
    return source_.is_topic ? !source_.durable_name.empty() : !source_.is_for_replies;
  }
  void follow_terms(AmqpConnection& amqp);
  void attach(AmqpConnection& amqp);
  void collect();
  void give_credit();
  void ask(AmqpConnection& amqp, bool last_time);
  void drain(AmqpConnection& amqp);
  void drop_link();
  void close(AmqpConnection& amqp);

  const std::shared_ptr<ReconnectingConnection> connection_;
  const Source source_;
  std::string link_name_;
  pn_link_t* link_ = nullptr;
  std::optional<Refused> refusal_;
  std::vector<pn_delivery_t*> given_;
  std::vector<pn_delivery_t*> given_back_;
  bool given_again_ = false;  // The connection was lost before they were accepted.
  Inbox inbox_;
  std::optional<MulticastControlLink> control_link_;
  std::optional<multicast::Listener> listener_;
};

}  // namespace tpmon::client
