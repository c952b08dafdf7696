#pragma once

// SIGINT, SIGTERM and SIGHUP as a request to stop. Any thread may look for one.

#include <chrono>

#include "base/descriptor.hpp"

namespace tpmon {

// Make it before any other thread. The signals are blocked for the rest of the process and never taken, so every
// thread sees one from the moment that it is sent. One that is ignored, as under nohup, stays ignored.
class StopSignals {
 public:
  StopSignals();

  // Readable once one has come.
  [[nodiscard]] int descriptor() const { return pending_.get(); }
  [[nodiscard]] bool has_come() const;
  // Names the signal. Its reason is not_yet.
  [[nodiscard]] static Error error();

  // These throw that as soon as one has come.
  void check() const;
  void await_readable(int descriptor) const;
  void pause(std::chrono::milliseconds duration) const;

 private:
  Descriptor pending_;
};

}  // namespace tpmon
