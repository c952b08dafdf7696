// Order by key: what a held, a hot or a slow key costs the others.

#include <fmt/core.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "keyed_queues.hpp"
#include "run.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t chunk = 100'000;

// `key` and `number` are SQL expressions of n, which counts from 1.
std::string rows(std::int64_t count, const std::string& key, const std::string& number = "n") {
  return fmt::format(
      R"(SELECT ({})::text AS key, rpad('{{"n": ' || {} || ', "pad": "', {}, 'x') || '"}}' AS body FROM generate_series(1, {}) n)",
      key, number, usual_bytes - 2, count);
}

void put_in_chunks(Trial& trial, const KeyedQueue& queue, std::int64_t count, const std::string& key) {
  for (std::int64_t done = 0; done < count; done += chunk)
    trial.sql.script(queue.put(rows(std::min(chunk, count - done), key)));
}

// From the first message served until the last, or for this long. The start of the consumers is left out.
double served_per_second(Trial& trial, std::int64_t messages, Clock::duration patience) {
  const auto began = Clock::now();
  await([&] { return trial.tally.count > 0 || Clock::now() - began > 3 * patience; });
  const auto first = Clock::now();
  const std::int64_t before = trial.tally.count;
  await([&] { return trial.tally.count >= messages || Clock::now() - first > patience; });
  return static_cast<double>(trial.tally.count - before) / seconds_since(first);
}

double drain_rate(Trial& trial, KeyedQueue& queue, std::int64_t messages, const std::string& key,
                  Clock::duration patience) {
  put_in_chunks(trial, queue, messages, key);
  trial.checkpoint();
  trial.tally.count = 0;
  queue.start();
  const double rate = served_per_second(trial, messages, patience);
  queue.stop();
  return rate;
}

// One database has the obstacle and one has none, and they take turns.
void beside_an_obstacle(Run& run, const KeyedEntrant& entrant, const std::string& title, std::int64_t failed,
                        const std::string& key) {
  const std::int64_t messages = run.scaled(100'000);
  Trial clear(run.cluster);
  Trial obstructed(run.cluster);
  const auto clear_queue = entrant.make(clear, 4, 64);
  const auto obstructed_queue = entrant.make(obstructed, 4, 64);
  put_in_chunks(obstructed, *obstructed_queue, run.scaled(failed), key);
  obstructed_queue->fail_every_key();
  obstructed.sql.script("VACUUM");
  const auto flow = [&](Trial& trial, KeyedQueue& queue) {
    return drain_rate(trial, queue, messages, "n % 5000", 6s);
  };
  Row row{fmt::format("{}: other keys beside {}", entrant.name, title),
          "messages/s",
          {{"with none"}, {"beside them"}, {"and under a held snapshot"}}};
  for (int round = 0; round < run.rounds; ++round) {
    row.figures[0].runs.push_back(flow(clear, *clear_queue));
    row.figures[1].runs.push_back(flow(obstructed, *obstructed_queue));
  }
  Connection snapshot(obstructed.direct, "snapshot");
  snapshot.script("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  flow(obstructed, *obstructed_queue);
  for (int round = 0; round < run.rounds; ++round) {
    row.figures[2].runs.push_back(flow(obstructed, *obstructed_queue));
    row.figures[0].runs.push_back(flow(clear, *clear_queue));
  }
  run.report(row);
}

// The 99th percentile of the other keys, in milliseconds. Each gets 100 puts a second, and the hot one can
// serve 20.
double latency_beside(Run& run, const KeyedEntrant& entrant, bool with_hot_key) {
  Trial trial(run.cluster);
  const auto queue = entrant.make(trial, 4, 1);
  queue->start();
  const std::int64_t puts = run.scaled(800);
  auto due = Clock::now();
  for (std::int64_t n = 0; n < puts; ++n, due += 10ms) {
    std::this_thread::sleep_until(due);
    trial.sql.script(queue->put(rows(1, fmt::format("'timed{}'", n % 100), std::to_string(now_us()))));
    std::this_thread::sleep_until(due + 5ms);
    if (with_hot_key) trial.sql.script(queue->put(rows(1, "'hot'")));
  }
  await([&] { return trial.tally.count == puts; });
  queue->stop();
  std::istringstream lines(tpmon::test::read_file(trial.directory / "latencies"));
  // The first ones wait for connections to be made.
  const std::vector<double> all{std::istream_iterator<double>(lines), {}};
  return quantile({all.begin() + puts / 8, all.end()}, 0.99) / 1000;
}

double released_key_rate(Run& run, std::int64_t messages) {
  Trial trial(run.cluster);
  const auto queue = keyed_entrants.front().make(trial, 4, 64);
  put_in_chunks(trial, *queue, messages, "'one'");
  queue->fail_every_key();
  trial.run("tpmon key hold -q Q one; tpmon key release -q Q one");
  trial.checkpoint();
  queue->start();
  const double rate = served_per_second(trial, messages, 10min);
  queue->stop();
  trial.check_tally(messages, messages / chunk * sum_to(chunk) + sum_to(messages % chunk));
  return rate;
}

double peak_megabytes(pid_t process) {
  const std::string status = tpmon::test::read_file(fmt::format("/proc/{}/status", process));
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

void takeover(Run& run, const std::string& title, const std::string& key) {
  Trial trial(run.cluster);
  const auto queue = keyed_entrants.front().make(trial, 4, 64);
  put_in_chunks(trial, *queue, run.scaled(1'000'000), key);
  queue->fail_every_key();
  const auto serves_a_put = [&] {
    const std::int64_t before = trial.tally.count;
    trial.sql.script(queue->put(rows(1, "'fresh'")));
    await([&] { return trial.tally.count > before; });
  };
  Figure seconds{"seconds"};
  Figure memory{"MB in the new owner's worker"};
  auto owner = trial.spawn("exec tpmon run");
  serves_a_put();
  for (int round = 0; round < run.rounds; ++round) {
    auto heir = trial.spawn("exec tpmon run");
    require(heir->logs("TPM00001-I"), "the monitor did not start: " + heir->err());
    serves_a_put();
    seconds.runs.push_back(seconds_for([&] {
      owner->signal(SIGKILL);
      owner->wait();
      serves_a_put();
    }));
    memory.runs.push_back(peak_megabytes(heir->child()));
    owner = std::move(heir);
  }
  run.report({"Takeover with 1,000,000 parked, " + title, "s", {seconds}});
  run.report({"The same", "MB", {memory}});
}

Measure bank_with(Run& run, const std::string& name, const std::string& group, const std::string& limit,
                  const std::string& key) {
  return {
      name, [=, &run] {
        const std::int64_t orders = run.scaled(120'000);
        Trial trial(run.cluster);
        trial.load_sql("services/bank/bank.sql");
        trial.sql.script("VACUUM ANALYZE bank.account, bank.teller, bank.branch");
        trial.write("tpmon.yaml",
                    fmt::format("groups: {{G: {{{}, service: {{module: '{}/lib/libbank.so', entry: post, batch: 64,"
                                " {}}}}}}}",
                                group, BUILD_DIR, limit));
        // Each branch has a queue of its own, where there are four.
        const std::string put = key.empty()
                                    ? "for n in 1 2 3 4; do grep \"branch. : $n\" orders | tpmon put -q G_$n; done"
                                    : "tpmon put -d G orders --key-field " + key;
        trial.run(fmt::format(
            "tpmon apply && psql -XAtc 'SELECT bank.sample_orders(1, {})' \"$TPMON_DATABASE\" >orders && {}",
            orders, put));
        trial.checkpoint();
        const double seconds = seconds_for([&] { trial.run("tpmon run --until-empty"); });
        require(trial.sql.query("SELECT balanced AND postings = $1 FROM bank.books", {orders}).boolean(),
                "the books do not balance");
        return static_cast<double>(orders) / seconds;
      }};
}

}  // namespace

void held_keys(Run& run) {
  for (const KeyedEntrant& entrant : keyed_entrants) {
    if (!run.wants(entrant.name)) continue;
    beside_an_obstacle(run, entrant, "one failed key with 1,000,000 messages", 1'000'000, "'failed'");
    beside_an_obstacle(run, entrant, "100,000 keys that wait to retry", 100'000, "'failed' || n");
  }
}

void slow_keys(Run& run) {
  std::vector<Measure> slow_service;
  for (const KeyedEntrant& entrant : keyed_entrants) {
    run.compare("The other keys' 99th percentile", "ms",
                {{entrant.name, [&] { return latency_beside(run, entrant, false); }},
                 {entrant.name + ", beside a hot, slow key", [&] { return latency_beside(run, entrant, true); }}});
    slow_service.push_back({entrant.name, [&] {
                              Trial trial(run.cluster);
                              return drain_rate(trial, *entrant.make(trial, 50, 1), run.scaled(10'000),
                                                "'slow' || n % 5000", 8s);
                            }});
  }
  run.compare("A 200 ms service, 50 transactions, 5,000 keys", "messages/s", slow_service);
}

void parked_keys(Run& run) {
  run.compare("Draining a released key", "messages/s",
              {{"tpmon, 200,000", [&] { return released_key_rate(run, run.scaled(200'000)); }},
               {"tpmon, 1,000,000", [&] { return released_key_rate(run, run.scaled(1'000'000)); }}});
  takeover(run, "of one key", "'failed'");
  takeover(run, "of 100,000 keys", "'failed' || n");
}

void bank_by_key(Run& run) {
  const std::string keyed = "queues: [Q], ordering: key";
  run.compare(
      "Debit-credit, 64 a commit", "orders/s",
      {bank_with(run, "tpmon, four partitions", "partitions: 4", "", ""),
       bank_with(run, "tpmon, one queue, by branch", keyed, "", "branch"),
       bank_with(run, "tpmon, one queue, by account", keyed, "", "account"),
       bank_with(run, "tpmon, the same with max_transactions: 1", keyed, "max_transactions: 1", "account")});
}

}  // namespace bench
