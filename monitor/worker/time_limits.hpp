#pragma once

// The time limits of the module services that work in one database. The pulse keeps them, so that time in which the
// worker was frozen or the database was silent counts against no message.

#include "monitor/worker/shared_state.hpp"

namespace tpmon::worker {

class TimeLimits {
 public:
  TimeLimits(SharedState& shared, std::size_t home) : shared_(shared), home_(home) {}

  // After each beat. A longer gap than this since the last one is added to every deadline.
  void note_beat(Clock::duration longest_gap);
  // As of that beat.
  [[nodiscard]] bool any_overrun() const;
  // Ends the worker, unless every such service has returned meanwhile.
  void enforce();

  // These two are for the slot's own thread.
  static void start(Slot& slot, std::chrono::milliseconds limit);
  // Does not return if the service has just been found past its limit.
  static void stop(Slot& slot);

 private:
  SharedState& shared_;
  const std::size_t home_;
  Clock::time_point beat_at_ = Clock::now();
};

}  // namespace tpmon::worker
