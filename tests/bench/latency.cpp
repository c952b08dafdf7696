// From just before a put is sent to the first line of its service, on an idle system.

#include <fmt/core.h>

#include <iterator>
#include <map>
#include <random>
#include <thread>
#include <tpmon/client.hpp>

#include "dbq/pg/pipeline.hpp"
#include "run.hpp"
#include "tests/support/proxy.hpp"

namespace bench {
namespace {

constexpr int warm_up = 20;

// Out of step with any timer.
void let_consumers_sleep(std::mt19937& dice) {
  std::this_thread::sleep_for(std::chrono::microseconds(20'000 + dice() % 10'000));
}

std::vector<double> latencies_ms(Run& run, const Entrant& entrant) {
  Trial trial(run.cluster);
  const auto contender = entrant.make(trial, {Work::stamp});
  trial.checkpoint();
  contender->start();
  tpmon::dbq::Pipeline writer{Connection(trial.direct)};
  const std::string put = contender->put_one("$1::text");
  const std::int64_t messages = warm_up + run.scaled(304);
  std::mt19937 dice;
  std::int64_t sum = 0;
  for (std::int64_t i = 1; i <= messages; ++i) {
    let_consumers_sleep(dice);
    await([&] { return trial.tally.count == i - 1; });
    const std::int64_t now = now_us();
    writer.queue(put, {message(now)}, {});
    writer.flush();
    sum += now;
  }
  await([&] { return trial.tally.count >= messages; });
  contender->stop();
  trial.check_tally(messages, sum);

  std::ifstream file(trial.directory / "latencies");
  std::vector<double> latencies{std::istream_iterator<double>(file), {}};
  latencies.erase(latencies.begin(), latencies.begin() + warm_up);
  for (double& latency : latencies) latency /= 1000;
  return latencies;
}

double median_call_ms(Run& run) {
  Trial trial(run.cluster);
  const auto contender = tpmon_entrant.make(trial, {Work::count});
  const int port = tpmon::test::listen_on_loopback().second;
  trial.write("setup.mqsc",
              fmt::format("DEFINE CHANNEL(BENCH) CHLTYPE(SVRCONN) MCAUSER('bench')\n"
                          "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('bench') AUTHADD(CONNECT)\n"
                          "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL('bench') AUTHADD(PUT,GET)\n"
                          "DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR)\n",
                          port));
  trial.run("tpmon runmqsc <setup.mqsc");
  trial.checkpoint();
  contender->start();
  std::vector<double> times;
  const std::int64_t calls = warm_up + run.scaled(304);
  {
    tpmon::Client client(fmt::format("amqp://127.0.0.1:{}/BENCH", port));
    std::mt19937 dice;
    for (std::int64_t i = 1; i <= calls; ++i) {
      let_consumers_sleep(dice);
      const double seconds =
          seconds_for([&] { client.call("Q_1", {.body = message(i)}, std::chrono::seconds(30)); });
      if (i > warm_up) times.push_back(1000 * seconds);
    }
  }
  contender->stop();
  trial.check_tally(calls, sum_to(calls));
  return quantile(times, 0.5);
}

}  // namespace

void calls(Run& run) {
  run.compare("An idle system's median", "ms, less is better",
              {{"tpmon, put to service", [&] { return quantile(latencies_ms(run, tpmon_entrant), 0.5); }},
               {"tpmon, Client::call", [&] { return median_call_ms(run); }}});
}

void latency(Run& run) {
  std::map<std::string, std::vector<double>> pooled;
  std::vector<Measure> measures;
  for (const Entrant* entrant : {&graphile_worker, &tpmon_entrant, &skip_locked, &pgq}) {
    measures.push_back({entrant->name, [&, entrant] {
                          const std::vector<double> latencies = latencies_ms(run, *entrant);
                          std::ranges::copy(latencies, std::back_inserter(pooled[entrant->name]));
                          return quantile(latencies, 0.5);
                        }});
  }
  run.compare("Put to service, median", "ms, less is better", measures);
  Row tail{"Put to service, 99th percentile", "ms, less is better", {}};
  for (const Measure& measure : measures) {
    if (pooled.contains(measure.name))
      tail.figures.push_back({measure.name, {quantile(pooled[measure.name], 0.99)}});
  }
  run.report(tail);
}

}  // namespace bench
