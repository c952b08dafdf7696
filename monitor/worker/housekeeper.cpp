#include "monitor/worker/housekeeper.hpp"

#include <algorithm>
#include <thread>

#include "dbq/queue/catch_up.hpp"
#include "monitor/worker/watcher.hpp"

namespace tpmon::worker {
namespace {

constexpr std::chrono::milliseconds time_keeping_interval{100};
constexpr std::chrono::seconds sweep_interval{1};
constexpr std::chrono::seconds longest_wait_for_thread{2};
// A sweep takes a queue's census after this much traffic, or after any traffic and this long.
constexpr std::int64_t census_traffic = 256;
constexpr std::chrono::seconds census_interval{30};

}  // namespace

void Housekeeper::note_removed(const dbq::QueueEntry& queue, std::size_t messages) {
  const std::size_t enough = queue.capacity == 0 ? 100'000 : std::clamp(queue.capacity / 4, 64, 100'000);
  const std::lock_guard lock(mutex_);
  if ((removed_[queue.id] += messages) >= enough && census_due_.insert(queue.id).second) wanted_.notify_one();
}

void Housekeeper::run(dbq::Connection& connection) {
  dbq::catch_up_queues(connection);
  dbq::Sweep sweep;
  std::optional<dbq::Starved> recorded;
  dbq::TimeKept kept;
  std::uint64_t activity = 0;
  Clock::time_point sweep_due;
  Clock::time_point time_due;
  while (true) {
    if (Clock::now() >= time_due) {
      // A put with a delay or an expiry stirs the watcher like any other, so an idle monitor need not ask.
      const bool stirred = std::exchange(activity, scheduler_.activity()) != activity;
      if (stirred || kept.more_to_come) kept = keep_time(connection);
      // There may be more than one transaction takes.
      time_due = Clock::now() +
                 (kept.changed.empty() && !kept.has_put ? time_keeping_interval : time_keeping_interval / 10);
    }
    if (Clock::now() >= sweep_due) {
      kept = keep_time(connection);
      look_around(connection, sweep);
      if (dbq::Starved starved = scheduler_.starved_lanes(home_, longest_wait_for_thread); starved != recorded) {
        dbq::record_starved(connection, instance_, starved);
        recorded = std::move(starved);
      }
      sweep_due = Clock::now() + sweep_interval;
    }
    std::unique_lock lock(mutex_);
    if (!wanted_.wait_until(lock, time_due, [&] { return !census_due_.empty(); })) continue;
    const dbq::QueueId queue = census_due_.extract(census_due_.begin()).value();
    removed_.erase(queue);
    lock.unlock();
    take_census(connection, queue);
  }
}

dbq::TimeKept Housekeeper::keep_time(dbq::Connection& connection) {
  // A normal end waits for the queues to empty, which ticks could put off for ever.
  const bool is_ending = end_request_ != dbq::EndRequest::none;
  dbq::TimeKept kept = timekeeper_.keep(connection, is_ending ? std::nullopt : std::optional(monitor_));
  wake_lanes(scheduler_, home_, kept.changed);
  const std::lock_guard lock(mutex_);
  for (const dbq::QueueId queue : kept.changed) {
    // Their gateway takes their censuses, and they come and go too fast to be remembered here.
    if (!dbq::is_temporary(queue)) ++removed_[queue];
  }
  return kept;
}

void Housekeeper::take_census(dbq::Connection& connection, dbq::QueueId queue) {
  Traffic& traffic = traffic_[queue];
  traffic.drawn_at_census = traffic.drawn;
  traffic.census_at = Clock::now();
  dbq::take_census(connection, queue);
  counted_.insert(queue);
}

void Housekeeper::look_around(dbq::Connection& connection, dbq::Sweep& sweep) {
  std::vector<dbq::QueueId> to_wake = scheduler_.unsure_lanes(home_);
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [queue, count] : removed_) busy_.insert(queue);
  }
  std::erase_if(counted_, [&](dbq::QueueId queue) {
    const auto woken = dbq::dormant_have_woken(connection, queue);
    const std::lock_guard lock(mutex_);
    if (woken == true) census_due_.insert(queue);
    return !woken.has_value();
  });
  const auto drawn = sweep.look(connection, std::exchange(busy_, {}));
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [queue, number] : drawn) {
      Traffic& traffic = traffic_[queue];
      if (std::exchange(traffic.drawn, number) != number) to_wake.push_back(queue);
      const auto removed = removed_.find(queue);
      const std::int64_t since = std::abs(number - traffic.drawn_at_census) +
                                 (removed == removed_.end() ? 0 : static_cast<std::int64_t>(removed->second));
      if (since > 0) busy_.insert(queue);
      if (since >= census_traffic || (since > 0 && Clock::now() - traffic.census_at >= census_interval)) {
        census_due_.insert(queue);
      }
    }
  }
  wake_lanes(scheduler_, home_, to_wake);
}

void run_vacuum(dbq::Connection& connection, std::chrono::milliseconds audit_kept) {
  Clock::time_point tidy_due;
  for (dbq::Vacuum vacuum;; std::this_thread::sleep_for(std::chrono::seconds(2))) {
    dbq::forget_what_is_old(connection);
    if (Clock::now() >= tidy_due) {
      dbq::tidy_up(connection, audit_kept);
      tidy_due = Clock::now() + std::chrono::seconds(30);
    }
    vacuum.run(connection);
  }
}

}  // namespace tpmon::worker
