#include "monitor/worker/time_limits.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "monitor/worker/crash.hpp"

namespace tpmon::worker {
namespace {

constexpr Clock::time_point overrun = Clock::time_point::min();

}  // namespace

void TimeLimits::note_beat(Clock::duration longest_gap) {
  const Clock::time_point before = std::exchange(beat_at_, Clock::now());
  if (beat_at_ - before <= longest_gap) return;
  for (Slot& slot : shared_.slots) {
    Clock::time_point deadline = slot.deadline;
    if (deadline != Slot::no_deadline && deadline != overrun && slot.home == home_)
      slot.deadline.compare_exchange_strong(deadline, deadline + (beat_at_ - before));
  }
}

bool TimeLimits::any_overrun() const {
  return std::ranges::any_of(
      shared_.slots, [&](const Slot& slot) { return slot.deadline.load() <= beat_at_ && slot.home == home_; });
}

void TimeLimits::enforce() {
  for (Slot& slot : shared_.slots) {
    Clock::time_point deadline = slot.deadline;
    if (deadline <= beat_at_ && slot.home == home_ && slot.deadline.compare_exchange_strong(deadline, overrun))
      end_worker(slot, Slot::Mark::overrun, 0);
  }
}

void TimeLimits::start(Slot& slot, std::chrono::milliseconds limit) {
  slot.timeout = limit;
  if (limit.count() > 0) slot.deadline = Clock::now() + limit;
}

void TimeLimits::stop(Slot& slot) {
  if (slot.timeout.count() == 0 || slot.deadline.exchange(Slot::no_deadline) != overrun) return;
  while (true) pause();
}

}  // namespace tpmon::worker
