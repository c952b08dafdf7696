#pragma once

// What another thread may know of a connection, and do to it.

#include <atomic>
#include <chrono>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace tpmon::dbq {

class SocketWatch {
 public:
  // Held by the connection's own thread while it waits for the server.
  class Wait {
   public:
    explicit Wait(SocketWatch& watch) : watch_(watch) { watch_.waiting_since_ = Clock::now(); }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { watch_.waiting_since_ = Clock::time_point::max(); }

   private:
    SocketWatch& watch_;
  };

  explicit SocketWatch(int socket);

  // How long the present wait has seen no data move, either way.
  [[nodiscard]] Clock::duration silence() const;
  // Makes the connection's present or next call fail as if the server had closed it.
  void cut() const;

 private:
  // A duplicate, since libpq closes its own on failure and the number may then be anything's.
  Descriptor socket_;
  std::atomic<Clock::time_point> waiting_since_ = Clock::time_point::max();
};

}  // namespace tpmon::dbq
