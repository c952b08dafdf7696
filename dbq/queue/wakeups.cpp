#include "dbq/queue/wakeups.hpp"

#include <utility>

#include "dbq/queue/upkeep.hpp"

namespace tpmon::dbq {
namespace {

// The gap between polls doubles from 1 ms this many times, for as long as a silent writer stays open.
constexpr int slowest_polls = 4;

}  // namespace

void Wakeups::found_empty(QueueId queue, bool worked, std::optional<Seq> empty_through) {
  PollState& state = state_of(queue);
  if (worked) state.empty_polls = 0;
  state.empty_through = empty_through;
  if (!state.asleep) schedule_poll(queue);
}

void Wakeups::forget(QueueId queue) {
  if (const auto poll_at = state_of(queue).poll_at) polls_.erase({*poll_at, queue});
  auto& sharers = by_slot_[sleep_slot(queue)];
  sharers.erase(queue);
  if (sharers.empty()) flags_.release({sleep_slot(queue)});
}

void Wakeups::rouse(const std::vector<QueueId>& put_to) {
  std::set<int> slots;
  for (const QueueId queue : put_to) slots.insert(sleep_slot(queue));
  give_up(slots, {put_to.begin(), put_to.end()});
}

// Without their flags, the queues go back to being polled.
void Wakeups::give_up(const std::set<int>& slots, const std::set<QueueId>& put_to) {
  for (const int slot : slots) {
    if (!flags_.holds(slot)) continue;
    for (auto& [queue, state] : by_slot_[slot]) {
      if (!std::exchange(state.asleep, false)) continue;
      state.empty_polls = put_to.contains(queue) ? 0 : slowest_polls;
      schedule_poll(queue);
    }
  }
  flags_.release(slots);
}

void Wakeups::schedule_poll(QueueId queue) {
  PollState& state = state_of(queue);
  if (state.poll_at) return;
  // On a grid, so that queues share their polls.
  const std::chrono::milliseconds gap(1 << std::min(state.empty_polls, slowest_polls));
  const Clock::time_point now = Clock::now();
  state.poll_at = now + gap - now.time_since_epoch() % gap;
  polls_.emplace(*state.poll_at, queue);
}

// A queue that shares its flag with a busy one is polled for long, so a quiet one is read only if it has drawn a
// number.
std::vector<QueueId> Wakeups::poll(const std::function<bool(QueueId)>& still_wanted) {
  std::vector<QueueId> due;
  std::vector<QueueId> quiet;
  std::set<int> sleepy;
  while (next_poll() <= Clock::now()) {
    const QueueId queue = due.emplace_back(polls_.extract(polls_.begin()).value().second);
    PollState& state = state_of(queue);
    state.poll_at.reset();
    if (++state.empty_polls <= polls_before_sleep) continue;
    sleepy.insert(sleep_slot(queue));
    if (state.empty_through) quiet.push_back(queue);
  }
  flags_.try_to_hold(sleepy);
  const auto drawn = last_drawn(connection_, quiet);
  std::vector<QueueId> to_read;
  for (const QueueId queue : due) {
    PollState& state = state_of(queue);
    state.asleep = flags_.holds(sleep_slot(queue));
    const auto last = drawn.find(queue);
    if (last == drawn.end() || last->second != state.empty_through) {
      to_read.push_back(queue);
    } else if (!state.asleep && still_wanted(queue)) {
      schedule_poll(queue);
    }
  }
  return to_read;
}

}  // namespace tpmon::dbq
