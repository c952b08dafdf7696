#pragma once

// Listens to one database: wakes a lane when a message is put, and has the planner look when anything else changes.

#include <mutex>
#include <vector>

#include "base/bell.hpp"
#include "dbq/queue/wakeups.hpp"
#include "monitor/trace/tracer.hpp"
#include "monitor/worker/planner.hpp"

namespace tpmon::worker {

class Watcher {
 public:
  Watcher(std::size_t home, std::string reader, int threads, const std::atomic<dbq::MonitorId>& instance,
          Scheduler& scheduler, Programs& programs, trace::Tracer* tracer);

  // The watcher's thread. It returns only by throwing.
  [[noreturn]] void run(dbq::Connection& connection);

  // From a service thread that found the queue empty.
  void lane_is_idle(dbq::QueueId queue, const TurnEnd& end);
  // From a service thread that could not call the service's function.
  void find_code_again(const std::string& pool);
  // From the pulse, when the monitors or their shares have changed.
  void share_again();
  // Whether the monitor's first share of the queues has been planned.
  [[nodiscard]] bool ready() const { return ready_; }

 private:
  void update_plans(dbq::Connection& connection);
  void take_news(dbq::Wakeups& wakeups, dbq::Connection& connection);
  void take_idle_reports(dbq::Wakeups& wakeups);

  const std::size_t home_;
  const std::atomic<dbq::MonitorId>& instance_;
  Scheduler& scheduler_;
  trace::Tracer* const tracer_;  // Only for the queue manager's database.
  Planner planner_;
  std::atomic<bool> share_asked_ = false;
  std::atomic<bool> ready_ = false;

  Bell bell_;
  std::mutex mutex_;
  std::vector<std::pair<dbq::QueueId, TurnEnd>> idle_reports_;
  std::set<std::string> doubted_pools_;
};

// Wakes lanes, and logs it if the run queue had no entry for some.
void wake_lanes(Scheduler& scheduler, std::size_t home, const std::vector<dbq::QueueId>& queues);

}  // namespace tpmon::worker
