#pragma once

// A client's connection, made again when it is lost.
//
// Whoever holds the lock drives the AMQP connection. While the program is elsewhere, the connection's own thread
// does, and only that dials.

#include <atomic>
#include <condition_variable>
#include <set>
#include <thread>

#include "base/amqp/connection.hpp"
#include "services/client/settings.hpp"

namespace tpmon::client {

using amqp::AmqpConnection;

// What has links on the connection. It is called with the lock held.
class Attachment {
 public:
  // Attaches if need be, and acts on what has arrived. It throws only what broke the AMQP connection.
  virtual void serve(AmqpConnection& amqp) = 0;
  // The AMQP connection has gone, with its links.
  virtual void forget() = 0;
  // No other will come.
  virtual void end() {}

 protected:
  ~Attachment() = default;
};

class ReconnectingConnection {
 public:
  using Lock = std::unique_lock<std::mutex>;
  using Work = std::function<void(AmqpConnection&)>;

  // Throws unless a queue manager admits it now.
  explicit ReconnectingConnection(Settings its_settings);
  ~ReconnectingConnection();
  ReconnectingConnection(const ReconnectingConnection&) = delete;
  ReconnectingConnection& operator=(const ReconnectingConnection&) = delete;

  const Settings settings;
  // No other client has it.
  const std::string name;
  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  // The rest needs the lock.
  std::set<Attachment*> attachments;
  std::string unique_name() { return name + "-" + std::to_string(++names_); }
  [[nodiscard]] const std::string& local_address() const { return local_address_; }

  // Returns false if the connection is down, or went down meanwhile. Throws once it has been given up.
  bool attempt(const Work& work);
  // Again on each new connection, until it is done.
  void insist(Lock& lock, const Work& work);
  // Moves the bytes that can move now, and serves every attachment.
  void serve(AmqpConnection& amqp);

 private:
  std::unique_ptr<AmqpConnection> dial();
  void keep();
  void redial(Lock& lock);
  void give_up(const Refused& why);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Clock::time_point> give_up_at_ = Clock::time_point::max();
  std::unique_ptr<AmqpConnection> amqp_;
  std::string local_address_;
  std::optional<Refused> end_;
  std::uint64_t names_ = 0;
  bool closing_ = false;
  std::thread keeper_;
};

// Whether the AMQP connection will come back, or was only refused something.
bool ends_connection(const AmqpConnection& amqp, const Refused& refused);

}  // namespace tpmon::client
