#include "monitor/worker/pulse.hpp"

#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "dbq/membership/liveness.hpp"

namespace tpmon::worker {
namespace {

constexpr std::chrono::milliseconds beat_interval{200};
// The checks read pg_locks, which costs more than a beat.
constexpr std::chrono::seconds check_interval{2};
// A connection on which each end has waited this long for the other is dead.
constexpr std::chrono::seconds longest_silence{4};
// In case a monitor was given queues and died, both between two beats.
constexpr std::chrono::seconds share_interval{30};

}  // namespace

void Pulse::run(dbq::Connection& connection) {
  const dbq::MonitorId instance = sessions_.instance();
  try {
    dbq::start_pulse(connection, instance);
    keep_beating(connection, instance);
  } catch (const Error& error) {
    // With a SQLSTATE, the server ended this one session. With none, the path to it or its role may have changed.
    if (error.reason() == Reason::unreachable && error.sqlstate().empty()) {
      for (const WatchedSessions::Entry& entry : sessions_.all()) sessions_.cut(entry);
    }
    throw;
  }
}

void Pulse::keep_beating(dbq::Connection& connection, dbq::MonitorId instance) {
  dbq::Beat last = dbq::beat(connection, instance);
  std::string shared_among = last.roster;
  Clock::time_point share_due = Clock::now() + share_interval;
  watcher_.share_again();
  for (Clock::time_point check_due;; std::this_thread::sleep_for(beat_interval)) {
    if (sessions_.instance() != instance) throw Error(Reason::unreachable, "the monitor has had to register again");
    try {
      const dbq::Beat now = dbq::beat(connection, instance);
      limits_.note_beat(2 * beat_interval);
      const bool steady = now.roster == last.roster;
      if (now.share_revision != last.share_revision ||
          (steady && (now.roster != shared_among || Clock::now() >= share_due))) {
        watcher_.share_again();
        shared_among = now.roster;
        share_due = Clock::now() + share_interval;
      }
      last = now;
      if (steady && stalled_.empty() && pulseless_.empty() && Clock::now() < check_due && !limits_.any_overrun())
        continue;
      if (check_watched(connection)) limits_.enforce();
      check_sessions(connection, instance);
      check_due = Clock::now() + check_interval;
    } catch (const Error& error) {
      // A migration has the table.
      if (error.reason() != Reason::not_yet) throw;
    }
  }
}

bool Pulse::check_watched(dbq::Connection& connection) {
  const std::vector<WatchedSessions::Entry> entries = sessions_.all();
  std::vector<int> backends(entries.size());
  std::ranges::transform(entries, backends.begin(), &WatchedSessions::Entry::backend);
  const std::map<int, bool> waiting = dbq::waiting_for_client(connection, backends);
  const std::set<int> before = std::exchange(stalled_, {});
  bool sound = true;
  for (const WatchedSessions::Entry& entry : entries) {
    const auto backend = waiting.find(entry.backend);
    sound = sound && backend != waiting.end() && (!backend->second || entry.watch->silence() < beat_interval / 4);
    if (backend != waiting.end() && (!backend->second || entry.watch->silence() < longest_silence)) continue;
    stalled_.insert(entry.backend);
    if (!before.contains(entry.backend)) continue;
    if (backend != waiting.end()) {
      log(event::connection_dead, "{}: nothing gets through to backend {}; the connection is replaced",
          entry.application, entry.backend);
    }
    sessions_.cut(entry);
  }
  return sound;
}

void Pulse::check_sessions(dbq::Connection& connection, dbq::MonitorId instance) {
  const std::set<dbq::MonitorId> before = std::exchange(pulseless_, {});
  for (auto& [monitor, found] : dbq::worker_sessions(connection, instance)) {
    if (monitor == instance) {
      // The watched sessions are listed after the sessions, so what remains has been closed or cut at this end.
      for (const WatchedSessions::Entry& entry : sessions_.all()) std::erase(found.backends, entry.backend);
      if (!found.backends.empty()) dbq::end_sessions(connection, instance, found.backends);
    } else if (found.has_pulse) {
      out_of_reach_.erase(monitor);
    } else if (before.contains(monitor)) {
      evict(connection, monitor, found.backends);
    } else {
      pulseless_.insert(monitor);
    }
  }
}

void Pulse::evict(dbq::Connection& connection, dbq::MonitorId other, const std::vector<int>& backends) {
  try {
    if (const auto ended = dbq::end_sessions(connection, other, backends)) {
      log(event::evicted, "instance {} is not responding; ended its {} sessions", static_cast<int>(other), ended);
    }
  } catch (const Error& error) {
    if (error.reason() != Reason::refused) throw;
    if (!out_of_reach_.insert(other).second) return;
    log(event::evicted,
        "instance {} is not responding, and this role may not end its sessions: {}. Run the monitors as one role, "
        "or grant pg_signal_backend",
        static_cast<int>(other), error.what());
  }
}

}  // namespace tpmon::worker
