#pragma once

// A client's connection, made again when it is lost.
//
// Whoever holds the lock drives the wire. While the program is elsewhere, the line's own thread does, and only that
// dials.

#include <atomic>
#include <condition_variable>
#include <set>
#include <thread>

#include "base/amqp/wire.hpp"
#include "services/client/settings.hpp"

namespace tpmon::client {

using amqp::Wire;

// What has links on the line. It is called with the lock held.
class Attachment {
 public:
  // Attaches if need be, and acts on what has arrived. It throws only what broke the wire.
  virtual void serve(Wire& wire) = 0;
  // The wire has gone, with its links.
  virtual void forget() = 0;
  // No other will come.
  virtual void end() {}

 protected:
  ~Attachment() = default;
};

class Line {
 public:
  using Lock = std::unique_lock<std::mutex>;
  using Work = std::function<void(Wire&)>;

  // Throws unless a queue manager admits it now.
  explicit Line(Settings its_settings);
  ~Line();
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  const Settings settings;
  // No other client has it.
  const std::string name;
  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  // The rest needs the lock.
  std::set<Attachment*> attachments;
  std::string unique_name() { return name + "-" + std::to_string(++names_); }
  [[nodiscard]] const std::string& local_address() const { return local_address_; }

  // Returns false if the line is down, or went down meanwhile. Throws once it has been given up.
  bool attempt(const Work& work);
  // Again on each new connection, until it is done.
  void insist(Lock& lock, const Work& work);
  // Moves the bytes that can move now, and serves every attachment.
  void serve(Wire& wire);

 private:
  std::unique_ptr<Wire> dial();
  void keep();
  void redial(Lock& lock);
  void give_up(const Refused& why);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Clock::time_point> give_up_at_ = Clock::time_point::max();
  std::unique_ptr<Wire> wire_;
  std::string local_address_;
  std::optional<Refused> end_;
  std::uint64_t names_ = 0;
  bool closing_ = false;
  std::thread keeper_;
};

// Whether the wire will come back, or was only refused something.
bool ends_connection(const Wire& wire, const Refused& refused);

}  // namespace tpmon::client
