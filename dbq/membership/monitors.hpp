#pragma once

// The register of monitors. One counts as running while its supervisor's session holds the lock of its id.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

struct MonitorDetails {
  std::string name;
  std::string host;
  int pid = 0;
  std::string definitions;
  std::string version;
  int threads = 0;
};

enum class StartKind {
  normal,  // The first, or after a normal end.
  restart,
  joining,  // Another monitor of the same name is running.
};

struct Registered {
  MonitorId id{};
  StartKind kind = StartKind::normal;
};

// In the caller's transaction, which shuts out other starts until it ends.
Registered register_monitor(Connection& connection, const MonitorDetails& details);
// On a new connection, after the one that registered was lost. The id changes only if the database has no record
// of the monitor, as after a restore.
MonitorId resume_registration(Connection& connection, MonitorId id, const MonitorDetails& details);
void record_modules(Connection& connection, MonitorId id, const Json& modules);
void record_end(Connection& connection, MonitorId id, bool normal);

struct ServedQueue {
  std::string name;
  bool stopped = false;
  bool stop_survives_start = false;
  std::string stop_reason;
};
// The AP-to-AP queues that a reader reads, as its start finds them.
std::vector<ServedQueue> served_queues(Connection& connection, const std::string& reader);
// A stop that was to survive a start has now done so.
void use_up_surviving_stops(Connection& connection, const std::string& reader);

// Why a queue that its monitor would serve is not being served.
enum class WaitsFor { thread, max_transactions, cobol, suspect, parked_keys, rate, process };
using Starved = std::map<QueueId, WaitsFor>;
void record_starved(Connection& connection, MonitorId id, const Starved& starved);

enum class EndRequest {
  none,
  when_empty,  // A normal end that nobody is waiting for, so the monitor serves its clients meanwhile.
  normal,
  no_drain,  // It cannot be taken back.
};
void request_end(Connection& connection, MonitorId id, EndRequest request);
// Throws Error(Reason::refused) once a newer tpmon has migrated the database.
EndRequest end_requested(Connection& connection, MonitorId id);

// The running monitors.
Json list_monitors(Connection& connection);
// So that a monitor whose worker keeps dying is not listed as running.
void note_worker_death(Connection& connection, MonitorId id);
// False for one that is not running only because it was killed or has lost its session.
bool has_ended(Connection& connection, MonitorId id);

// Notes that the worker has now died `deaths` times with a message in its service. With a fault, the message is
// blamed. Returns false if it has left its queue.
bool note_death(Connection& connection, QueueId queue, Seq seq, std::int64_t id, int deaths,
                const std::optional<std::string>& fault);
// Gives a first death to each of these that has none.
void note_suspects(Connection& connection, QueueId queue, const std::vector<Seq>& seqs);

}  // namespace tpmon::dbq
