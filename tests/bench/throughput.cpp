// Puts, and drains through an empty service.

#include <fmt/core.h>

#include <map>

#include "run.hpp"

namespace bench {
namespace {

struct Case {
  std::string name;
  const Entrant& entrant;
  int batch;
  std::int64_t messages;
  std::size_t bytes = usual_bytes;
};

// The whole is measured, and its two halves come from the same runs.
void compare_halves(Run& run, const std::string& title, const std::vector<Case>& cases) {
  std::map<std::string, std::vector<double>> puts;
  std::map<std::string, std::vector<double>> drains;
  std::vector<Measure> measures(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    measures[i].name = cases[i].name;
    measures[i].take = [&, i] {
      const Case& each = cases[i];
      const std::int64_t messages = run.scaled(each.messages);
      const Seconds seconds = load_and_drain(run, each.entrant, {.batch = each.batch}, messages, each.bytes);
      puts[each.name].push_back(static_cast<double>(messages) / seconds.put);
      drains[each.name].push_back(static_cast<double>(messages) / seconds.drain);
      return static_cast<double>(messages) / (seconds.put + seconds.drain);
    };
  }
  run.compare(title, "messages/s", measures);
  for (const auto& [half, rates] : {std::pair{"Its put", &puts}, {"Its drain", &drains}}) {
    Row row{half, "messages/s", {}};
    for (const Case& each : cases) {
      if (rates->contains(each.name)) row.figures.push_back({each.name, rates->at(each.name)});
    }
    run.report(row);
  }
}

}  // namespace

Seconds load_and_drain(Run& run, const Entrant& entrant, const Workload& workload, std::int64_t messages,
                       std::size_t bytes) {
  Trial trial(run.cluster);
  const auto contender = entrant.make(trial, workload);
  const std::int64_t each = messages / workload.queues;
  Seconds seconds;
  for (int queue = 1; queue <= workload.queues; ++queue) {
    std::ofstream file(trial.directory / "lines");
    for (std::int64_t i = 1; i <= each; ++i) file << message((queue - 1) * each + i, bytes) << '\n';
    file.close();
    if (queue == 1) trial.checkpoint();
    seconds.put += seconds_for([&] { contender->load(queue, "lines"); });
  }
  seconds.drain = contender->drain(messages);
  trial.check_tally(messages, sum_to(messages));
  return seconds;
}

void single_puts(Run& run) {
  const auto measure = [&](const Entrant& entrant, std::int64_t messages) -> Measure {
    return {entrant.name, [&, messages = run.scaled(messages)] {
              Trial trial(run.cluster);
              const auto contender = entrant.make(trial, {.batch = 1000});
              trial.checkpoint();
              const double rate = trial.pgbench(contender->put_one("'" + message(1) + "'"), 8, messages);
              contender->drain(messages);
              trial.check_tally(messages, messages);
              return rate;
            }};
  };
  run.compare("Put, 1 a transaction, 8 writers", "puts/s",
              {measure(pgq, 80'000), measure(tpmon_entrant, 80'000), measure(skip_locked, 80'000),
               measure(graphile_worker, 8000)});
}

void guarded_puts(Run& run) {
  // `statement` may use :n, a number that no other put has.
  const auto measure = [&](const std::string& name, const Entrant& entrant, const std::string& setup,
                           const std::string& statement) -> Measure {
    return {name, [=, &run, &entrant, messages = run.scaled(80'000)] {
              Trial trial(run.cluster);
              const auto contender = entrant.make(trial, {.batch = 1000, .capacity = 1'000'000});
              trial.sql.script(setup);
              const bool is_granted = &entrant == &tpmon_entrant;
              if (is_granted) {
                trial.sql.script("CREATE ROLE " + trial.name);
                trial.run("tpmon setmqaut -t queue -n Q_1 -p " + trial.name + " +put");
                trial.sql.script("ALTER DATABASE " + trial.name + " SET role = " + trial.name);
              }
              trial.checkpoint();
              const double rate =
                  trial.pgbench("\\set n random(1, 4611686018427387904)\n" + statement, 8, messages);
              if (is_granted) trial.sql.script("ALTER DATABASE " + trial.name + " RESET role");
              contender->drain(messages);
              trial.check_tally(messages, messages);
              return rate;
            }};
  };
  const std::string body = "'" + message(1) + "'";
  run.compare("Put by a granted role, with a key and a capacity", "puts/s",
              {measure(pgq.name, pgq, "SELECT", "SELECT pgq.insert_event('1', :n, " + body + ")"),
               measure("tpmon", tpmon_entrant, "SELECT", "SELECT dbq.put('Q_1', " + body + ", key => :n::text)")});
  run.compare("The same with a dedup id", "puts/s",
              {measure("INSERT, with a table of ids", skip_locked, "CREATE TABLE seen (id text PRIMARY KEY)",
                       "WITH fresh AS (INSERT INTO seen VALUES (:n) ON CONFLICT DO NOTHING RETURNING 1)"
                       " INSERT INTO job (queue, body) SELECT 1, " +
                           body + " FROM fresh"),
               measure("tpmon", tpmon_entrant, "SELECT",
                       "SELECT dbq.put('Q_1', " + body + ", key => :n::text, dedup => :n::text)")});
}

void bulk(Run& run) {
  compare_halves(run, "Bulk put, then drain",
                 {{pgq.name, pgq, 5000, 1'000'000},
                  {tpmon_entrant.name, tpmon_entrant, 1000, 1'000'000},
                  {pgq_by_copy.name, pgq_by_copy, 5000, 1'000'000},
                  {skip_locked.name, skip_locked, 5000, 1'000'000},
                  {graphile_worker.name, graphile_worker, 500, 200'000}});
}

void scaling(Run& run) {
  const auto measure = [&](int threads, int monitors, int queues = 16) -> Measure {
    return {fmt::format("tpmon, {} x {} threads{}", monitors, threads,
                        queues == 16 ? "" : fmt::format(", {} queues", queues)),
            [=, &run] {
              const std::int64_t messages = run.scaled(threads < 4 ? 12'000 : 32'000);
              const Workload workload{.queues = queues, .threads = threads, .monitors = monitors};
              return static_cast<double>(messages) / load_and_drain(run, tpmon_entrant, workload, messages).drain;
            }};
  };
  run.compare("Empty service, 1 a commit, 16 queues", "messages/s",
              {measure(1, 1), measure(2, 1), measure(4, 1), measure(8, 1), measure(16, 1), measure(4, 2),
               measure(4, 4), measure(4, 1, 4)});

  compare_halves(run, "Bulk put, then drain, by size",
                 {{"tpmon, 200 B", tpmon_entrant, 1000, 320'000, 200},
                  {"tpmon, 2 kB", tpmon_entrant, 1000, 64'000, 2000},
                  {"tpmon, 20 kB", tpmon_entrant, 1000, 6400, 20'000},
                  {"tpmon, 200 kB", tpmon_entrant, 1000, 640, 200'000},
                  {"tpmon, 1 MB", tpmon_entrant, 1000, 128, 1'000'000}});
}

}  // namespace bench
