#pragma once

#include <cstdint>

#include "monitor/worker/shared_state.hpp"

namespace tpmon::supervisor {

// The line that `tpmon run` keeps up to date on standard error.
class ProgressLine {
 public:
  explicit ProgressLine(worker::SharedState& shared) : shared_(shared) {}

  void draw(std::int64_t waiting);
  static void wipe();

 private:
  worker::SharedState& shared_;
  Clock::time_point drawn_at_ = Clock::now();
  std::uint64_t processed_ = 0;
  double rate_ = 0;
};

}  // namespace tpmon::supervisor
