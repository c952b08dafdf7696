#pragma once

// The process that holds the service threads and the users' code.

#include <atomic>
#include <deque>
#include <vector>

#include "dbq/queue/databases.hpp"
#include "monitor/trace/tracer.hpp"
#include "monitor/worker/duty.hpp"
#include "monitor/worker/housekeeper.hpp"
#include "monitor/worker/pulse.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::worker {

struct Setup {
  definitions::Definitions definitions;
  dbq::Addresses addresses;
  std::vector<Home> homes;
  bool until_empty = false;
};

// A database, with the duties that serve it.
struct HomeDuties {
  HomeDuties(std::size_t place, const Setup& setup, SharedState& shared, Scheduler& scheduler, Programs& programs,
             trace::Tracer& tracer)
      : home(setup.homes[place]),
        sessions(home, shared.instances.at(place)),
        watcher(place, setup.definitions.name, setup.definitions.service_threads(), shared.instances.at(place),
                scheduler, programs, place == 0 ? &tracer : nullptr),
        pulse(sessions, watcher, {shared, place}),
        housekeeper(place, shared.instances.at(place), scheduler, setup.definitions.name, shared.end_request) {}

  const Home home;
  WatchedSessions sessions;
  Watcher watcher;
  Pulse pulse;
  Housekeeper housekeeper;
  std::atomic<std::uint64_t> connections_made = 0;
  std::atomic<int> threads_connected = 0;
};

// What the worker's threads share.
struct Worker {
  Worker(const Setup& given, SharedState& state);

  // For pg_stat_activity.
  [[nodiscard]] std::string application(const std::string& part) const;
  // Every database, by connections that the pulses watch.
  dbq::Databases databases(const std::string& part);

  const Setup& setup;
  SharedState& shared;
  TallyBook tallies{shared.tallies};
  trace::Tracer tracer;
  Scheduler scheduler;
  Programs programs;
  std::deque<HomeDuties> homes;
};

// A worker that replaces one that died serves what it can; the first refuses to start without every module.
[[noreturn]] void run_worker(const Setup& setup, SharedState& shared, bool first);

}  // namespace tpmon::worker
