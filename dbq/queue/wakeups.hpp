#pragma once

// Says when a queue that was found empty is worth reading again.
//
// An empty queue is first polled, then asleep. It is asleep only once its flag is held and it has been polled
// since, because from then on every open writer will notify.

#include <functional>
#include <map>
#include <optional>

#include "base/clock.hpp"
#include "dbq/queue/sleep_flags.hpp"

namespace tpmon::dbq {

class Wakeups {
 public:
  explicit Wakeups(Connection& connection) : connection_(connection), flags_(connection) {}

  // `worked`: it had messages since it was last empty. `empty_through`: no number up to this can still arrive.
  void found_empty(QueueId queue, bool worked, std::optional<Seq> empty_through);
  void forget(QueueId queue);

  [[nodiscard]] Clock::time_point next_poll() const {
    return polls_.empty() ? Clock::time_point::max() : polls_.begin()->first;
  }
  // The queues to read now.
  std::vector<QueueId> poll(const std::function<bool(QueueId)>& still_wanted);

  // The caller reads the queues that were put to, and then passes them to rouse().
  SleepFlags::News news() { return flags_.news(); }
  void rouse(const std::vector<QueueId>& put_to);
  // Once a second.
  void check_borrowed_flags() { give_up(flags_.lapsed(), {}); }

 private:
  // Under steady traffic a poll finds the next message, and writers are spared the NOTIFY.
  static constexpr int polls_before_sleep = 2;

  struct PollState {
    bool asleep = false;
    int empty_polls = polls_before_sleep;
    std::optional<Clock::time_point> poll_at;
    std::optional<Seq> empty_through;
  };

  PollState& state_of(QueueId queue) { return by_slot_[sleep_slot(queue)][queue]; }
  void give_up(const std::set<int>& slots, const std::set<QueueId>& put_to);
  void schedule_poll(QueueId queue);

  Connection& connection_;
  SleepFlags flags_;
  std::map<int, std::map<QueueId, PollState>> by_slot_;
  std::set<std::pair<Clock::time_point, QueueId>> polls_;
};

}  // namespace tpmon::dbq
