#include "monitor/worker/watcher.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "dbq/membership/liveness.hpp"

namespace tpmon::worker {

void wake_lanes(Scheduler& scheduler, std::size_t home, const std::vector<dbq::QueueId>& queues) {
  if (const std::size_t left = scheduler.wake(home, queues)) {
    log(event::run_queue_full, "the run queue had no free entry in time; {} queues are left for the next sweep",
        left);
  }
}

Watcher::Watcher(std::size_t home, std::string reader, int threads, const std::atomic<dbq::MonitorId>& instance,
                 Scheduler& scheduler, Programs& programs, trace::Tracer* tracer)
    : home_(home),
      instance_(instance),
      scheduler_(scheduler),
      tracer_(tracer),
      planner_(home, std::move(reader), threads, scheduler, programs) {}

void Watcher::run(dbq::Connection& connection) {
  // A frozen listener's flags would have every writer notify for nothing.
  dbq::put_on_lease(connection);
  dbq::Wakeups wakeups(connection);
  // The flags went with the last session, and notifications may have been missed.
  planner_.start_over();
  for (Clock::time_point catalog_due;;) {
    if (share_asked_.exchange(false)) {
      planner_.share_again();
      catalog_due = {};
    }
    if (Clock::now() >= catalog_due) {
      update_plans(connection);
      wakeups.check_borrowed_flags();
      catalog_due = Clock::now() + std::chrono::milliseconds(planner_.share_due() ? 100 : 1000);
    }
    take_idle_reports(wakeups);
    if (wakeups.next_poll() <= Clock::now()) {
      scheduler_.stir();
      wake_lanes(scheduler_, home_, wakeups.poll([&](dbq::QueueId queue) { return planner_.serves(queue); }));
    }
    // Last, because any statement may bring notifications that the socket would then not show.
    take_news(wakeups, connection);
    bell_.wait(connection.socket(), std::min(catalog_due, wakeups.next_poll()));
  }
}

void Watcher::update_plans(dbq::Connection& connection) {
  if (tracer_ != nullptr) tracer_->follow(dbq::trace_orders(connection));
  std::set<std::string> doubted;
  {
    const std::lock_guard lock(mutex_);
    doubted.swap(doubted_pools_);
  }
  for (const std::string& pool : doubted) planner_.find_code_again(pool, connection);
  planner_.update(connection, instance_);
  ready_ = planner_.has_shared();
}

void Watcher::find_code_again(const std::string& pool) {
  const std::lock_guard lock(mutex_);
  doubted_pools_.insert(pool);
}

void Watcher::share_again() {
  share_asked_ = true;
  bell_.ring();
}

void Watcher::take_news(dbq::Wakeups& wakeups, dbq::Connection& connection) {
  for (auto news = wakeups.news(); news.catalog_changed || !news.put_to.empty(); news = wakeups.news()) {
    scheduler_.stir();
    wake_lanes(scheduler_, home_, news.put_to);
    wakeups.rouse(news.put_to);
    if (news.catalog_changed) update_plans(connection);
  }
}

void Watcher::lane_is_idle(dbq::QueueId queue, const TurnEnd& end) {
  {
    const std::lock_guard lock(mutex_);
    idle_reports_.emplace_back(queue, end);
  }
  bell_.ring();
}

void Watcher::take_idle_reports(dbq::Wakeups& wakeups) {
  std::vector<std::pair<dbq::QueueId, TurnEnd>> reports;
  {
    const std::lock_guard lock(mutex_);
    reports.swap(idle_reports_);
  }
  for (const auto& [queue, end] : reports) wakeups.found_empty(queue, end.worked, end.empty_through);
}

}  // namespace tpmon::worker
