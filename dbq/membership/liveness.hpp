#pragma once

// A worker's pulse, and the sessions that stand or fall with it. dbq/README.md has the argument.

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// A worker that is silent for this long has lost its queues.
constexpr std::chrono::seconds lease{8};

// Gives a session the settings that a monitor's needs. Throws Error(Reason::unreachable) on a standby.
void prepare_for_monitor(Connection& connection);
// Has the server end this session if it is silent for that long inside a transaction.
void limit_open_transaction(Connection& connection, std::chrono::seconds length);

struct ServerRun {
  std::string started_at;
  std::string counting_since;  // Crash recovery resets the server's statistics.
};
ServerRun server_run(Connection& connection);

// Has the server end this session, and free its locks, once it has been silent for the lease.
void put_on_lease(Connection& connection, std::chrono::seconds length = lease);
// For the rest of the session.
void limit_lock_waits(Connection& connection, std::chrono::milliseconds longest);
// Marks the session as a worker's, so that it is ended if that worker loses its pulse.
void enrol(Connection& connection, MonitorId monitor);
// Makes the session the worker's pulse.
void start_pulse(Connection& connection, MonitorId monitor);

struct Beat {
  std::int64_t share_revision = 0;
  std::string roster;  // Changes when another monitor of the same name comes or goes.
};
// Throws Error(Reason::unreachable) if the server has stopped being the primary.
Beat beat(Connection& connection, MonitorId monitor);

struct WorkerSessions {
  bool has_pulse = false;
  std::vector<int> backends;
};
std::map<MonitorId, WorkerSessions> worker_sessions(Connection& connection, MonitorId caller);
// Their transactions roll back. Returns how many there still were.
std::int64_t end_sessions(Connection& connection, MonitorId monitor, const std::vector<int>& backends);

// For each of these backends that exists, whether it is waiting for its client.
std::map<int, bool> waiting_for_client(Connection& connection, const std::vector<int>& backends);

}  // namespace tpmon::dbq
