#pragma once

// Shows one database that the worker is alive. It tells the watcher when monitors come and go, cuts connections
// that have died silently, and ends the sessions that a dead connection or a silent worker has left holding locks.
//
// It never commits a write or waits long for a lock, so no reply within the lease means that the server is gone.

#include <map>
#include <set>

#include "monitor/worker/time_limits.hpp"
#include "monitor/worker/watched_sessions.hpp"
#include "monitor/worker/watcher.hpp"

namespace tpmon::worker {

class Pulse {
 public:
  Pulse(WatchedSessions& sessions, Watcher& watcher, TimeLimits limits)
      : sessions_(sessions), watcher_(watcher), limits_(limits) {}

  // The pulse's thread, on a connection that is not one of the watched ones. It returns only by throwing.
  [[noreturn]] void run(dbq::Connection& connection);

 private:
  [[noreturn]] void keep_beating(dbq::Connection& connection, dbq::MonitorId instance);
  // Returns whether none is in doubt.
  bool check_watched(dbq::Connection& connection);
  void check_sessions(dbq::Connection& connection, dbq::MonitorId instance);
  void evict(dbq::Connection& connection, dbq::MonitorId other, const std::vector<int>& backends);

  WatchedSessions& sessions_;
  Watcher& watcher_;
  TimeLimits limits_;
  // Nothing is acted on until it is seen twice running: a reply may be on its way, or a worker being replaced.
  std::set<int> stalled_;
  std::set<dbq::MonitorId> pulseless_;
  std::set<dbq::MonitorId> out_of_reach_;
};

}  // namespace tpmon::worker
