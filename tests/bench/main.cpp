// The benchmarks. docs/performance.md has the method.

#include <fmt/core.h>

#include <algorithm>

#include "base/options.hpp"
#include "run.hpp"

namespace bench {
namespace {

const std::vector<tpmon::Option> options{
    {"--rounds", "N", "take the median of this many; default 3"},
    {"--shrink", "N", "divide every size and duration by N, for a quick look"},
    {"--only", "PATTERN", "measure only the contenders whose names match, such as 'tpmon|pgbench'"},
    {"--chart", "FILE", "also draw the results, as SVG"},
    {"--help", "", "show this"},
};

struct Part {
  std::string name;
  void (*measure)(Run&);
  const char* help;
};

const std::vector<Part> parts{
    {"bank", debit_credit, "debit-credit, beside pgbench with no queue"},
    {"bad", bad_records, "debit-credit when 0.1%, 1% or 10% of the orders are bad"},
    {"languages", other_languages, "debit-credit in Python and Node, beside a SKIP LOCKED loop on the same driver"},
    {"cobol", cobol_processes, "a 50 ms COBOL service in one process and in four"},
    {"watching", watching, "debit-credit with the activity trace, and with history"},
    {"keybank", bank_by_key, "debit-credit on one queue that is ordered by key, beside four partitions"},
    {"held", held_keys, "other keys beside a failed key's backlog, and beside many keys that wait"},
    {"slow", slow_keys, "other keys beside a hot, slow one, and a slow service with 50 transactions"},
    {"parked", parked_keys, "the drain of a released key, and a takeover with 1,000,000 messages parked"},
    {"put", single_puts, "one put a transaction, from 8 writers"},
    {"granted", guarded_puts, "single puts by a granted role, with a key, a capacity and a dedup id"},
    {"bulk", bulk, "a bulk put, then a drain through an empty service"},
    {"latency", latency, "from the start of a put to the start of its service"},
    {"call", calls, "a call through a channel, beside the time from a put to its service"},
    {"snapshot", held_snapshot, "five minutes of flow under a held snapshot"},
    {"open", open_transactions, "the same beside an open write, and beside an open put"},
    {"steady", steady_flow, "the tables' size over ten minutes, with autovacuum off"},
    {"neighbours", neighbours, "flow beside 10 million waiting messages, and beside 10,000 queues"},
    {"idle", idle, "the processor time of a monitor with 1,000 empty queues"},
    {"scaling", scaling, "threads, monitors and message sizes"},
    {"network", far_database, "debit-credit with 1 ms added to each round trip"},
    {"formats", formats, "loads of CSV and of a Zengin file, beside the same messages as lines"},
    {"results", job_results, "debit-credit as a job, with and without --results"},
    {"future", future_messages, "flow and idle cost beside 1,000,000 delayed messages"},
    {"memory", memory, "put, the monitor and job results on 10 million records"},
    {"recovery", recovery, "the pause after a crash, a kill, a freeze and a cut"},
    {"amqp", channels, "durable sends and receives through a channel, beside RabbitMQ"},
    {"bystander", bystander, "one client's put, and the gateway's memory, beside others' heavy or blocked work"},
    {"connections", idle_connections, "the memory that 1,000 idle connections take"},
    {"sites", two_sites, "a channel to another queue manager, beside a local bulk put and drain"},
    {"topics", topics, "a publisher with 1, 4 and 16 subscribers, by queues and by multicast"},
    {"catalog", catalog, "loading up to 32,000 queues and 10,000 security records"},
};

int run(const std::vector<std::string>& words) {
  const tpmon::Arguments arguments(options, words);
  std::vector<Part> chosen = arguments.operands().empty() ? parts : std::vector<Part>{};
  for (const std::string& name : arguments.operands()) {
    const auto part = std::ranges::find(parts, name, &Part::name);
    require(part != parts.end(), "there is no part " + name + "; --help lists them");
    chosen.push_back(*part);
  }
  if (arguments.has("--help")) {
    fmt::print("Usage: scripts/bench [OPTION]... [PART]...\n");
    for (const auto& option : options) fmt::print("  {:<18}{}\n", option.flag + " " + option.value, option.help);
    fmt::print("Parts; by default all, which takes over an hour:\n");
    for (const Part& part : parts) fmt::print("  {:<18}{}\n", part.name, part.help);
    return 0;
  }

  Run run{static_cast<int>(arguments.integer("--rounds", 1, 99).value_or(3)),
          static_cast<int>(arguments.integer("--shrink", 1, 10'000).value_or(1)), arguments.text("--only")};
  fmt::print("{}\n", Connection(run.cluster.address)
                         .query("SELECT format('PostgreSQL %s, fsync %s, synchronous_commit %s',"
                                " current_setting('server_version'), current_setting('fsync'),"
                                " current_setting('synchronous_commit'))")
                         .text());
  for (const Part& part : chosen) part.measure(run);
  if (const auto file = arguments.text("--chart")) {
    require((std::ofstream(*file) << chart(run.rows) << std::flush).good(), "cannot write " + *file);
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
