#pragma once

// The process that holds the service threads and the users' code.

#include <atomic>
#include <deque>
#include <vector>

#include "dbq/queue/databases.hpp"
#include "monitor/trace/tracer.hpp"
#include "monitor/worker/board.hpp"
#include "monitor/worker/duty.hpp"
#include "monitor/worker/housekeeper.hpp"
#include "monitor/worker/pulse.hpp"

namespace tpmon::worker {

struct Setup {
  definitions::Definitions definitions;
  dbq::Addresses addresses;
  std::vector<Site> sites;
  bool until_empty = false;
};

// A database, with the duties that serve it.
struct Store {
  Store(std::size_t place, const Setup& setup, Board& board, Scheduler& scheduler, Programs& programs,
        trace::Tracer& tracer)
      : site(setup.sites[place]),
        links(site, board.instances.at(place)),
        watcher(place, setup.definitions.name, board.instances.at(place), scheduler, programs,
                place == 0 ? &tracer : nullptr),
        pulse(links, watcher, {board, place}),
        housekeeper(place, board.instances.at(place), scheduler) {}

  const Site site;
  Links links;
  Watcher watcher;
  Pulse pulse;
  Housekeeper housekeeper;
  std::atomic<std::uint64_t> connections_made = 0;
  std::atomic<int> threads_connected = 0;
};

// What the worker's threads share.
struct Worker {
  Worker(const Setup& given, Board& shared);

  // For pg_stat_activity.
  [[nodiscard]] std::string application(const std::string& part) const;
  // Every database, by connections that the pulses watch.
  dbq::Databases databases(const std::string& part);

  const Setup& setup;
  Board& board;
  TallyBook tallies{board.tallies};
  trace::Tracer tracer;
  Scheduler scheduler;
  Programs programs;
  std::deque<Store> stores;
};

// A worker that replaces one that died serves what it can; the first refuses to start without every module.
[[noreturn]] void run_worker(const Setup& setup, Board& board, bool first);

}  // namespace tpmon::worker
