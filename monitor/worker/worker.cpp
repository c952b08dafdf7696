#include "monitor/worker/worker.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "monitor/worker/crash.hpp"
#include "monitor/worker/ending.hpp"
#include "monitor/worker/helpers.hpp"
#include "monitor/worker/service_thread.hpp"

namespace tpmon::worker {
namespace {

Board::Stage serve(Worker& worker) {
  for (Store& store : worker.stores) {
    const auto unwatched = [&](const std::string& application) { return connect(store.site, application); };
    const auto watched = [&](const std::string& application) { return store.links.open(application); };
    start_duty(worker.application("pulse"), unwatched, [&](dbq::Connection& each) { store.pulse.run(each); });
    start_duty(worker.application("listener"), watched, [&](dbq::Connection& each) { store.watcher.run(each); });
    start_duty(worker.application("upkeep"), watched, [&](dbq::Connection& each) { store.housekeeper.run(each); });
    start_duty(worker.application("vacuum"), watched, run_vacuum);
  }
  std::vector<std::jthread> threads(worker.setup.definitions.threads);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&worker, i] { keep_service_thread(worker, worker.board.slots.at(i)); });
  }
  const Board::Stage end = wait_for_end(worker);
  // The other monitors need not wait for the transactions in flight before they take the rest of the queues.
  worker.board.end_request = dbq::EndRequest::no_drain;
  worker.scheduler.close();
  return end;
}

}  // namespace

Worker::Worker(const Setup& given, Board& shared)
    : setup(given),
      board(shared),
      tracer(tracing(given.sites[0], application("trace"), given.definitions.resolve(definitions::mqat_ini))),
      scheduler(given.definitions.run_queue,
                std::chrono::milliseconds(100) * given.definitions.rules.reqbuf_retry_timer),
      programs(given.definitions) {
  while (stores.size() < setup.sites.size())
    stores.emplace_back(stores.size(), setup, board, scheduler, programs, tracer);
}

dbq::Databases Worker::databases(const std::string& part) {
  return dbq::Databases(setup.addresses, [this, part](const std::string& home, const std::string& address) {
    const auto store = std::ranges::find(stores, home, [](const Store& each) { return each.site.home; });
    if (store != stores.end()) return store->links.open(application(part));
    // One that was defined after the monitor started has no pulse.
    dbq::Connection connection(address, application(part), dbq::Settings::whole_session);
    withhold_from_helpers(connection);
    return connection;
  });
}

std::string Worker::application(const std::string& part) const {
  return "tpmon " + setup.definitions.name + " " + part;
}

void run_worker(const Setup& setup, Board& board, bool first) {
  install_crash_handlers();
  prepare_for_helpers(board);
  // Never destroyed: the duties' threads use it until the process ends.
  std::optional<Worker> worker;
  try {
    worker.emplace(setup, board);
    if (first) {
      worker->programs.load_modules();
      board.stage = Board::Stage::loaded;
      while (board.stage != Board::Stage::serving) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const Board::Stage end = serve(*worker);
    worker->tracer.finish();
    board.stage = end;
  } catch (const Error& error) {
    board.report(error);
    board.stage = Board::Stage::failed;
  }
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace tpmon::worker
