#pragma once

#include <cstdint>

#include "monitor/worker/board.hpp"

namespace tpmon::supervisor {

// The line that `tpmon run` keeps up to date on standard error.
class ProgressLine {
 public:
  explicit ProgressLine(worker::Board& board) : board_(board) {}

  void draw(std::int64_t waiting);
  static void wipe();

 private:
  worker::Board& board_;
  Clock::time_point drawn_at_ = Clock::now();
  std::uint64_t processed_ = 0;
  double rate_ = 0;
};

}  // namespace tpmon::supervisor
