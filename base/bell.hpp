#pragma once

// Lets a thread wait for a socket and for other threads at once.

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/descriptor.hpp"

namespace tpmon {

class Bell {
 public:
  // From any thread.
  void ring() const { eventfd_write(event_.get(), 1); }
  [[nodiscard]] int descriptor() const { return event_.get(); }

  // Returns once it has been rung, the socket has something to read, or the time has come. A socket of -1 is none.
  // Says whether it was rung.
  bool wait(int socket, std::chrono::steady_clock::time_point until) const {
    using std::chrono::milliseconds;
    std::array<pollfd, 2> watched{{{socket, POLLIN, 0}, {event_.get(), POLLIN, 0}}};
    const auto left = std::chrono::ceil<milliseconds>(until - std::chrono::steady_clock::now());
    poll(watched.data(), watched.size(), static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT32_MAX)));
    eventfd_t rung = 0;
    if (watched[1].revents != 0) eventfd_read(event_.get(), &rung);
    return rung > 0;
  }

 private:
  Descriptor event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor"};
};

}  // namespace tpmon
