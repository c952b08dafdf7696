#pragma once

// The line that shows a long load's progress, if standard error is a terminal.

#include <atomic>

#include "base/clock.hpp"
#include "dbq/load/loader.hpp"

namespace tpmon::cli {

class LoadMeter {
 public:
  // The request then reports to it.
  explicit LoadMeter(dbq::Load& request);
  LoadMeter(const LoadMeter&) = delete;
  LoadMeter& operator=(const LoadMeter&) = delete;
  ~LoadMeter() { wipe(); }

  // From any thread.
  void wipe();

 private:
  void draw(const dbq::LoadAdvance& advance);

  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(500);
  std::atomic<bool> is_drawn_ = false;
};

}  // namespace tpmon::cli
