// How the time to load definitions and MQSC grows with their size.

#include <fmt/core.h>

#include "run.hpp"

namespace bench {
namespace {

struct Step {
  std::string name;
  std::string command;
};

// Each step is timed at a quarter, a half and the whole of the size.
void grow(Run& run, const std::string& noun, std::int64_t whole, std::string (*make)(std::int64_t),
          const std::vector<Step>& steps, const std::string& count_query) {
  std::vector<Row> rows;
  rows.reserve(steps.size());
  for (const Step& step : steps) rows.push_back({step.name + ", by " + noun, "ms", {}});
  for (const std::int64_t size : {whole / 4, whole / 2, whole}) {
    for (Row& row : rows) row.figures.push_back({std::to_string(size), {}});
    for (int round = 0; round < run.rounds; ++round) {
      Trial trial(run.cluster);
      trial.run(make(size));
      for (std::size_t i = 0; i < steps.size(); ++i)
        rows[i].figures.back().runs.push_back(1000 *
                                              seconds_for([&] { trial.run(steps[i].command + " >output"); }));
      require(trial.sql.query(count_query).integer() == size, "some " + noun + " were not stored");
    }
  }
  for (const Row& row : rows) run.report(row);
}

std::string make_queues(std::int64_t count) {
  return fmt::format(
      "{{ echo 'set dbq_service=\"s=sql:quote_ident\"'; echo dbqgrpdef -d G -p S -k 1; echo dbqsrvdef -v s -p S\n"
      "seq -f 'dbqdef -q Q%.0f -d G -n PG' {}; }} >queues.def\n"
      "tpmon check --config queues.def --print yaml >tpmon.yaml",
      count);
}

std::string make_records(std::int64_t count) {
  return fmt::format(
      "echo 'name: BENCH' >tpmon.yaml; tpmon apply\n"
      "seq {0} | awk '{{ printf \"SET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS(10.%d.%d.1-9) USERSRC(CHANNEL)\\n\","
      " $1 / 256, $1 % 256 }}' >chlauth.mqsc\n"
      "seq -f 'SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q%.0f.*) PRINCIPAL(APP) AUTHADD(PUT)' {0} >authrec.mqsc",
      count);
}

}  // namespace

void catalog(Run& run) {
  grow(run, "queues", run.scaled(32'000), make_queues,
       {{"check of TP1/EE text", "tpmon check --config queues.def"},
        {"check of YAML", "tpmon check"},
        {"apply", "tpmon apply"},
        {"run --until-empty", "tpmon run --until-empty"}},
       "SELECT count(*) FROM dbq_store.queue WHERE group_name = 'G'");
  grow(run, "records", run.scaled(10'000), make_records,
       {{"SET CHLAUTH", "tpmon runmqsc <chlauth.mqsc"},
        {"SET AUTHREC", "tpmon runmqsc <authrec.mqsc"},
        {"start and stop", "tpmon start && tpmon stop"},
        {"dump", "tpmon dump"}},
       "SELECT count(*) FROM dbq_store.channel_rule WHERE profile = 'APP'");
}

}  // namespace bench
