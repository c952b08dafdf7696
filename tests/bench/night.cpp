// Loads by format, a job's results, and messages for the future.

#include <fmt/core.h>

#include "run.hpp"
#include "tests/support/bank_files.hpp"

namespace bench {
namespace {

void write_zengin(const Trial& trial, std::int64_t transfers) {
  std::ofstream file(trial.directory / "zengin");
  for (constexpr std::int64_t in_batch = 100'000; transfers > 0; transfers -= in_batch)
    file << tpmon::test::joined(
        tpmon::test::zengin_batch(std::vector<std::int64_t>(std::min(transfers, in_batch), 12'345)), "\r\n");
  file << fmt::format("9{:119}\r\n", "");
}

void write_csv(const Trial& trial, std::int64_t rows) {
  trial.run(fmt::format(
      R"({{ echo n,account,name,amount,date,note; seq -f '%.0f,0005-001-1234567,"Payee, Ltd",123.45,2027-03-01,For March' {}; }} >csv)",
      rows));
}

}  // namespace

// The lines are the messages that the other file makes, so that the database has the same work.
void formats(Run& run) {
  const std::int64_t records = run.scaled(1'000'000);
  for (const auto& [name, write, flags] :
       {std::tuple{"CSV", &write_csv, "--format csv csv"}, {"Zengin", &write_zengin, "--layout zengin zengin"}}) {
    Trial files(run.cluster);
    tpmon_entrant.make(files, {});
    write(files, records);
    files.run(fmt::format("tpmon put -q Q_1 {} >&2; tpmon browse -q Q_1 >lines", flags));
    const auto load = [&](const std::string& title, const std::string& how) -> Measure {
      return {title, [&, how] {
                Trial trial(run.cluster);
                tpmon_entrant.make(trial, {});
                trial.checkpoint();
                const double seconds =
                    seconds_for([&] { trial.run(fmt::format("cd ../{}; tpmon put -q Q_1 {}", files.name, how)); });
                require(trial.sql.query("SELECT sum(depth) FROM dbq.queues").integer() == records,
                        "records are missing");
                return static_cast<double>(records) / seconds;
              }};
    };
    run.compare(fmt::format("Load of {}", name), "records/s",
                {load("tpmon, as lines", "lines"), load(fmt::format("tpmon, as {}", name), flags)});
  }
}

// GNU time reports the largest process: for the monitor, that is its worker.
void memory(Run& run) {
  const std::int64_t rows = run.scaled(10'000'000);
  Trial trial(run.cluster);
  trial.sql.script(
      "CREATE FUNCTION answer(rows jsonb[]) RETURNS text[] RETURN ARRAY(SELECT r ->> 'n' FROM unnest(rows) r)");
  trial.write("tpmon.yaml", "groups: {G: {queues: [Q], service: {sql: answer, batch: 1000}}}");
  trial.run("tpmon apply");
  write_csv(trial, rows);
  write_zengin(trial, rows);
  const auto peak_mb = [&](const std::string& command) {
    return std::vector{
        std::stod(trial.run("env time --format %M --output peak " + command + " >printed && cat peak")) / 1000};
  };
  run.report({fmt::format("Peak memory on {} records", rows),
              "MB",
              {{"tpmon put --dry-run, Zengin", peak_mb("tpmon put --dry-run --layout zengin zengin")},
               {"tpmon put --job, CSV", peak_mb("tpmon put -q Q --job big --results --format csv csv")},
               {"tpmon run", peak_mb("tpmon run --until-empty")},
               {"tpmon job results", peak_mb("tpmon job results big")}}});
  require(std::stoll(trial.run("awk -F, '$1 == NR - 1 && $1 == $3' printed | wc -l")) == rows,
          "the results are wrong");
}

void future_messages(Run& run) {
  const std::int64_t messages = run.scaled(40'000);
  const auto flow = [&](const std::string& title, std::int64_t future) -> Measure {
    return {title, [&, future] {
              Trial trial(run.cluster);
              const auto contender = tpmon_entrant.make(trial, {});
              trial.run(fmt::format(
                  "seq {} | tpmon put -q Q_1 --delay 1d; seq -f '{{\"n\": %.0f}}' {} | tpmon put -q Q_1", future,
                  messages));
              trial.sql.script("VACUUM ANALYZE");
              trial.checkpoint();
              const double seconds = contender->drain(messages);
              trial.check_tally(messages, sum_to(messages));
              return static_cast<double>(messages) / seconds;
            }};
  };
  run.compare("Empty service, 1 a commit", "messages/s",
              {flow("tpmon, none delayed", 0), flow("tpmon, 1,000,000 delayed", run.scaled(1'000'000))});
  const auto rest = [&](const std::string& title, std::int64_t future) -> Measure {
    return {title, [&, future] {
              Trial trial(run.cluster);
              tpmon_entrant.make(trial, {});
              trial.run(fmt::format("seq {} | tpmon put -q Q_1 --delay 1d", future));
              const IdleCost cost = idle_cost(trial, run.scaled(std::chrono::seconds(10)));
              return cost.own + cost.backends;
            }};
  };
  run.compare("An idle monitor", "% of a core",
              {rest("tpmon, none delayed", 0), rest("tpmon, 1,000,000 delayed", run.scaled(1'000'000))});
}

}  // namespace bench
