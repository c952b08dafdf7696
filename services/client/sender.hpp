#pragma once

// A client's sends. Each has its own address, and is sent again on a new connection if its outcome is unknown.

#include <deque>

#include "services/client/reconnecting_connection.hpp"

namespace tpmon::client {

// Called, if there is one, just before the step after which messages may have been committed, and again at each
// resend. It may throw to prevent that step.
using Committing = std::function<void()>;

class Sender final : public Attachment {
 public:
  using Batch = std::vector<std::string>;

  explicit Sender(ReconnectingConnection& connection) : connection_(connection) {}

  // Returns once it has committed, after any copies that wait.
  void send(ReconnectingConnection::Lock& lock, const Batch& batch, const Committing& committing = {});
  // The same for copies of what is multicast, except that while the connection is down they wait in memory.
  void copy(ReconnectingConnection::Lock& lock, Batch batch);
  // Returns once no copy waits.
  void flush(ReconnectingConnection::Lock& lock);

  void serve(AmqpConnection& amqp) override;
  void forget() override { sender_ = coordinator_ = nullptr; }

 private:
  void commit(AmqpConnection& amqp, const Batch& batch, const Committing& committing = {});
  void commit_several(AmqpConnection& amqp, const Batch& batch, const Committing& committing);
  void send_copies(AmqpConnection& amqp);
  void clear_the_way(AmqpConnection& amqp);

  ReconnectingConnection& connection_;
  pn_link_t* sender_ = nullptr;
  pn_link_t* coordinator_ = nullptr;
  std::deque<Batch> copies_;
  std::size_t copy_bytes_ = 0;
  std::optional<Refused> blocked_;  // Why the first of them must wait.
  Clock::time_point retry_at_;
  std::optional<Refused> dropped_;  // Why some were given up, until the program has been told.
};

}  // namespace tpmon::client
