#pragma once

// Keeps one database in order: delays, expiry, schedules, the ends of jobs, the census, old dedup ids, the sweep
// that backs up wake-ups, and word of the queues that get no thread.

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "dbq/membership/monitors.hpp"
#include "dbq/pg/connection.hpp"
#include "dbq/queue/timekeeper.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/worker/scheduler.hpp"

namespace tpmon::worker {

class Housekeeper {
 public:
  Housekeeper(std::size_t home, const std::atomic<dbq::MonitorId>& instance, Scheduler& scheduler,
              std::string monitor, const std::atomic<dbq::EndRequest>& end_request)
      : home_(home),
        instance_(instance),
        scheduler_(scheduler),
        monitor_(std::move(monitor)),
        end_request_(end_request) {}

  // The housekeeper's thread. It returns only by throwing.
  [[noreturn]] void run(dbq::Connection& connection);

  // From a service thread. A queue with little capacity needs its census sooner.
  void note_removed(const dbq::QueueEntry& queue, std::size_t messages);

 private:
  struct Traffic {
    dbq::Seq drawn = 0;
    dbq::Seq drawn_at_census = 0;
    Clock::time_point census_at;
  };

  dbq::TimeKept keep_time(dbq::Connection& connection);
  void look_around(dbq::Connection& connection, dbq::Sweep& sweep);
  void take_census(dbq::Connection& connection, dbq::QueueId queue);

  const std::size_t home_;
  const std::atomic<dbq::MonitorId>& instance_;
  Scheduler& scheduler_;
  const std::string monitor_;
  const std::atomic<dbq::EndRequest>& end_request_;

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::map<dbq::QueueId, std::size_t> removed_;
  std::set<dbq::QueueId> census_due_;

  dbq::Timekeeper timekeeper_;
  std::map<dbq::QueueId, Traffic> traffic_;
  std::set<dbq::QueueId> busy_;     // With traffic that no census has seen.
  std::set<dbq::QueueId> counted_;  // Those whose last census may have left many numbers dormant.
};

// The vacuum's thread, apart because one run may take long. It returns only by throwing.
[[noreturn]] void run_vacuum(dbq::Connection& connection, std::chrono::milliseconds audit_kept);

}  // namespace tpmon::worker
