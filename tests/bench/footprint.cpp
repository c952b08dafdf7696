// What tpmon takes of the processor when idle.

#include <fmt/core.h>

#include <ctime>
#include <thread>

#include "run.hpp"

namespace bench {
namespace {

double processor_seconds(const std::vector<pid_t>& processes) {
  double seconds = 0;
  for (const pid_t process : processes) {
    clockid_t clock = 0;
    timespec time{};
    require(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &time) == 0, "a process has ended");
    seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  }
  return seconds;
}

}  // namespace

IdleCost idle_cost(Trial& trial, Clock::duration time) {
  const auto monitor = trial.spawn("tpmon run");
  await([&] { return monitor->child() != 0; });
  // Its start is not idleness.
  std::this_thread::sleep_for(std::chrono::seconds(3));
  const std::vector<pid_t> own{monitor->pid(), monitor->child()};
  std::vector<pid_t> backends;
  for (const std::string& pid : trial.sql
                                    .query("SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
                                           " AND application_name LIKE 'tpmon BENCH%'")
                                    .texts()) {
    backends.push_back(std::stoi(pid));
  }
  const double own_before = processor_seconds(own);
  const double backends_before = processor_seconds(backends);
  const double seconds = seconds_for([&] { std::this_thread::sleep_for(time); });
  const IdleCost cost{100 * (processor_seconds(own) - own_before) / seconds,
                      100 * (processor_seconds(backends) - backends_before) / seconds};
  trial.sql.query("SELECT dbq.put('Q_1', $1::text)", {message(1)});
  await([&] { return trial.tally.count > 0; });
  trial.check_tally(1, 1);
  return cost;
}

void idle(Run& run) {
  Trial trial(run.cluster);
  tpmon_entrant.make(trial, {.queues = 1000});
  const IdleCost cost = idle_cost(trial, run.scaled(std::chrono::seconds(60)));
  run.report(
      {"An idle monitor with 1,000 queues",
       "% of a core",
       {{"in all", {cost.own + cost.backends}}, {"its processes", {cost.own}}, {"its backends", {cost.backends}}}});
}

}  // namespace bench
