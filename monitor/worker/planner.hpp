#pragma once

// Keeps the scheduler's plans for one database in line with the catalog and with this monitor's share of it.
// It belongs to the watcher's thread.

#include <map>
#include <set>

#include "dbq/membership/ownership.hpp"
#include "monitor/worker/programs.hpp"
#include "monitor/worker/scheduler.hpp"

namespace tpmon::worker {

class Planner {
 public:
  Planner(std::size_t home, std::string reader, int threads, Scheduler& scheduler, Programs& programs)
      : home_(home), reader_(std::move(reader)), threads_(threads), scheduler_(scheduler), programs_(programs) {}

  // For a new connection: the next update plans every lane afresh, which also wakes it.
  void start_over();
  // Reads what has changed, looks again for missing code, and shares the queues out if that is due.
  void update(dbq::Connection& connection, dbq::MonitorId instance);

  // For a service whose function could not be called: it may have gone, or have another signature.
  void find_code_again(const std::string& pool, dbq::Connection& connection);

  // Nothing is shared out before the first call, which says that the worker has a pulse.
  void share_again() { has_pulse_ = share_due_ = true; }
  [[nodiscard]] bool share_due() const { return has_pulse_ && share_due_; }
  [[nodiscard]] bool has_shared() const { return has_shared_; }
  [[nodiscard]] bool serves(dbq::QueueId queue) const { return mine_.contains(queue); }

 private:
  void read_changes(dbq::Connection& connection);
  void share(dbq::Connection& connection, dbq::MonitorId instance);
  void find_code(const dbq::QueueEntry& queue, dbq::Connection& connection);
  void replan(const std::string& pool);
  void hand_over_plans();
  Plan plan_for(const dbq::QueueEntry& queue);

  struct Code {
    std::shared_ptr<const services::Service> service;
    std::string missing;  // The cause, when the service is only a stand-in that waits.
    dbq::QueueEntry sample;
    std::shared_ptr<const services::ProcessService> processes;  // In place of `service`.
    std::string version;                                        // What those were started with.
  };

  Code code_for(const dbq::QueueEntry& queue, dbq::Connection& connection);

  const std::size_t home_;
  const std::string reader_;
  const int threads_;
  Scheduler& scheduler_;
  Programs& programs_;

  std::int64_t revision_ = 0;
  std::map<dbq::QueueId, dbq::QueueEntry> queues_;  // Those that this monitor's name shares.
  std::map<std::string, Code> code_;                // By pool.
  std::map<dbq::QueueId, std::shared_ptr<KeyDispatcher>> dispatchers_;
  std::set<dbq::QueueId> mine_;
  std::set<dbq::QueueId> outdated_;
  bool has_pulse_ = false;
  bool share_due_ = false;
  bool has_shared_ = false;
  bool alone_ = true;
};

}  // namespace tpmon::worker
