#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>
#include <utility>

#include "base/error.hpp"

namespace tpmon {

// Throws for the system call that has just failed.
[[noreturn]] inline void fail_system(const std::string& what) {
  throw Error(Reason::failed, what + ": " + std::strerror(errno));
}

// Tags a descriptor that the worker takes away from a service's forked child. F_SETSIG means nothing without
// O_ASYNC. As a tag it is shared by a socket's duplicates and ends with the socket, so the child needs no list,
// whose lock another thread might have held at the fork.
inline void withhold_from_forks(int descriptor) {
  fcntl(descriptor, F_SETSIG, SIGSTKFLT);
}
inline bool is_withheld(int descriptor) {
  return fcntl(descriptor, F_GETSIG) == SIGSTKFLT;
}

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(int opened, const std::string& purpose) : number_(opened) {
    if (opened < 0) fail_system("cannot " + purpose);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace tpmon
