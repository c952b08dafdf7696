#include "monitor/worker/worker.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "monitor/worker/crash.hpp"
#include "monitor/worker/end_check.hpp"
#include "monitor/worker/helper_processes.hpp"
#include "monitor/worker/service_thread.hpp"

namespace tpmon::worker {
namespace {

std::vector<std::string> names_of(const std::vector<Home>& homes) {
  std::vector<std::string> names(homes.size());
  std::ranges::transform(homes, names.begin(), &Home::name);
  return names;
}

SharedState::Stage serve(Worker& worker) {
  for (HomeDuties& duties : worker.homes) {
    const auto unwatched = [&](const std::string& application) { return connect(duties.home, application); };
    const auto watched = [&](const std::string& application) { return duties.sessions.open(application); };
    start_duty(worker.application("pulse"), unwatched, [&](dbq::Connection& each) { duties.pulse.run(each); });
    start_duty(worker.application("listener"), watched, [&](dbq::Connection& each) { duties.watcher.run(each); });
    start_duty(worker.application("upkeep"), watched, [&](dbq::Connection& each) { duties.housekeeper.run(each); });
    start_duty(worker.application("vacuum"), watched,
               [&](dbq::Connection& each) { run_vacuum(each, worker.setup.definitions.audit_kept); });
  }
  std::vector<std::jthread> threads(worker.setup.definitions.service_threads());
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&worker, i] { keep_service_thread(worker, worker.shared.slots.at(i)); });
  }
  const std::jthread waiting([&worker] { keep_process_threads(worker); });
  const SharedState::Stage end = wait_for_end(worker);
  // The other monitors need not wait for the transactions in flight before they take the rest of the queues.
  worker.shared.end_request = dbq::EndRequest::no_drain;
  worker.scheduler.close();
  return end;
}

}  // namespace

Worker::Worker(const Setup& given, SharedState& state)
    : setup(given),
      shared(state),
      tracer(tracing(given.homes[0], application("trace"), given.definitions.resolve(definitions::mqat_ini))),
      scheduler(given.definitions.run_queue,
                std::chrono::milliseconds(100) * given.definitions.rules.reqbuf_retry_timer),
      programs(given.definitions, given.addresses, names_of(given.homes)) {
  while (homes.size() < setup.homes.size())
    homes.emplace_back(homes.size(), setup, shared, scheduler, programs, tracer);
}

dbq::Databases Worker::databases(const std::string& part) {
  return dbq::Databases(setup.addresses, [this, part](const std::string& home, const std::string& address) {
    const auto duties = std::ranges::find(homes, home, [](const HomeDuties& each) { return each.home.name; });
    if (duties != homes.end()) return duties->sessions.open(application(part));
    // One that was defined after the monitor started has no pulse.
    dbq::Connection connection(address, application(part), dbq::Settings::whole_session);
    withhold_from_helpers(connection);
    return connection;
  });
}

std::string Worker::application(const std::string& part) const {
  return "tpmon " + setup.definitions.name + " " + part;
}

void run_worker(const Setup& setup, SharedState& shared, bool first) {
  install_crash_handlers();
  prepare_for_helpers();
  withhold_from_helpers(shared);
  // Never destroyed: the duties' threads use it until the process ends.
  std::optional<Worker> worker;
  try {
    worker.emplace(setup, shared);
    if (first) {
      worker->programs.load_modules(false);
      shared.stage = SharedState::Stage::loaded;
      while (shared.stage != SharedState::Stage::serving) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const SharedState::Stage end = serve(*worker);
    worker->tracer.finish();
    shared.stage = end;
  } catch (const Error& error) {
    shared.report(error);
    shared.stage = SharedState::Stage::failed;
  }
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace tpmon::worker
