#pragma once

// A loopback link between two queue managers, which can hold either direction back and be cut.

#include <array>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "base/descriptor.hpp"

namespace torture {

class Relay {
 public:
  enum Direction { to_receiver, to_sender, neither };

  explicit Relay(int receiver_port);

  [[nodiscard]] int port() const { return listener_.second; }

  // It lets `allowance` more bytes go that way first.
  void hold(Direction direction, std::size_t allowance = 0);
  [[nodiscard]] bool holds_any();
  void cut();
  // Closes only the sender's end. What is held for the receiver reaches it after deliver_late().
  void strand();
  void deliver_late();

 private:
  struct Link {
    std::array<tpmon::Descriptor, 2> ends;  // By the direction that reads it.
    std::array<std::string, 2> waiting;
  };

  void run(const std::stop_token& stop);
  bool pass(Link& link, int direction);

  const int receiver_port_;
  const std::pair<tpmon::Descriptor, int> listener_;
  std::mutex mutex_;
  std::list<Link> links_;
  std::list<Link> stranded_;
  Direction held_ = neither;
  std::size_t allowance_ = 0;
  std::jthread thread_;
};

}  // namespace torture
