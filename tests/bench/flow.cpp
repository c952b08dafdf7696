// Writers and a consumer together, for a long time or in bad company.

#include <fmt/core.h>

#include <future>
#include <thread>

#include "dbq/pg/pipeline.hpp"
#include "run.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr int writers = 2;
constexpr int per_put = 8;
constexpr int most_waiting = 2000;
const Workload flow_workload{.batch = 64};

// The writers go as fast as the consumer lets them.
class Flow {
 public:
  explicit Flow(Contender& contender) : contender_(contender), tally_(contender.trial.tally) {
    tally_.count = 0;
    tally_.sum = 0;
    contender.trial.checkpoint();
    contender.start();
    for (auto& writer : writers_) writer = std::async(std::launch::async, [this] { write(); });
  }
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  ~Flow() { stopping_ = true; }

  // Messages served each second, over the next period.
  [[nodiscard]] double rate_over(Clock::duration period) const {
    const std::int64_t before = tally_.count;
    const double seconds = seconds_for([&] { std::this_thread::sleep_for(period); });
    return static_cast<double>(tally_.count - before) / seconds;
  }

  // `late` more messages, numbered 0, have been put from elsewhere.
  void finish(int late = 0) {
    stopping_ = true;
    for (auto& writer : writers_) writer.get();
    await([&] { return tally_.count >= put_ + late; });
    contender_.stop();
    contender_.trial.check_tally(put_ + late, sum_to(put_));
  }

 private:
  void write() {
    tpmon::dbq::Pipeline pipeline{Connection(contender_.trial.direct)};
    const std::string put = contender_.put_many(1);
    std::array<std::string, per_put> bodies;
    while (!stopping_) {
      await([&] { return put_ - tally_.count < most_waiting || stopping_; });
      std::int64_t number = put_.fetch_add(per_put);
      for (std::string& body : bodies) body = message(++number);
      pipeline.queue(put, {text_array(bodies)}, {});
      pipeline.flush();
    }
  }

  Contender& contender_;
  Tally& tally_;
  std::atomic<std::int64_t> put_ = 0;
  std::atomic<bool> stopping_ = false;
  std::array<std::future<void>, writers> writers_;
};

enum class Company { snapshot, open_write, open_put };

void five_minutes(Run& run, const Entrant& entrant, Company company, const std::string& title) {
  if (!run.wants(entrant.name)) return;
  Trial trial(run.cluster);
  const auto contender = entrant.make(trial, flow_workload);
  trial.sql.script("CREATE TABLE unrelated (n integer)");
  Flow flow(*contender);
  Connection other(trial.direct);
  other.script(company == Company::snapshot     ? "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM unrelated"
               : company == Company::open_write ? "BEGIN; INSERT INTO unrelated VALUES (1)"
                                                : "BEGIN; " + contender->put_one("'" + message(0) + "'"));
  Row row{fmt::format("{}: {}", title, entrant.name), "messages/s", {}};
  for (int minute = 1; minute <= 5; ++minute)
    row.figures.push_back({fmt::format("minute {}", minute), {flow.rate_over(run.scaled(1min))}});
  other.script("COMMIT");
  flow.finish(company == Company::open_put ? 1 : 0);
  run.report(row);
}

}  // namespace

void held_snapshot(Run& run) {
  for (const Entrant* entrant : {&tpmon_entrant, &pgq, &skip_locked, &graphile_worker})
    five_minutes(run, *entrant, Company::snapshot, "Flow under a held snapshot");
}

void open_transactions(Run& run) {
  five_minutes(run, tpmon_entrant, Company::open_write, "Flow beside an unrelated open write");
  five_minutes(run, tpmon_entrant, Company::open_put, "Flow beside an open put on its queue");
}

void steady_flow(Run& run) {
  Trial trial(run.cluster);
  const auto reconfigure = [&](const char* change) {
    trial.sql.script(change);
    trial.sql.script("SELECT pg_reload_conf()");
  };
  reconfigure("ALTER SYSTEM SET autovacuum = off");
  const auto contender = tpmon_entrant.make(trial, flow_workload);
  Flow flow(*contender);
  Row sizes{"Tables and indexes in steady flow, autovacuum off", "MB", {}};
  Row rates{"That flow", "messages/s", {}};
  for (int minute = 1; minute <= 10; ++minute) {
    const std::string name = fmt::format("minute {}", minute);
    rates.figures.push_back({name, {flow.rate_over(run.scaled(1min))}});
    const auto bytes = trial.sql.query(
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
        " WHERE relnamespace = 'dbq_store'::regnamespace AND relkind = 'r'");
    sizes.figures.push_back({name, {static_cast<double>(bytes.integer()) / 1e6}});
  }
  flow.finish();
  reconfigure("ALTER SYSTEM RESET autovacuum");
  run.report(sizes);
  run.report(rates);
}

void neighbours(Run& run) {
  const std::string service = "service: {module: " BUILD_DIR "/lib/libbench_service.so, entry: count}";
  const std::int64_t backlog = run.scaled(10'000'000);
  const std::int64_t queues = run.scaled(10'000);
  std::array trials{Trial(run.cluster), Trial(run.cluster), Trial(run.cluster)};
  const auto beside = [&](Trial& trial, std::int64_t partitions) {
    Workload workload = flow_workload;
    workload.more_groups = fmt::format("  OTHER: {{partitions: {}, {}}}\n", partitions, service);
    return tpmon_entrant.make(trial, workload);
  };
  const std::array contenders{beside(trials[0], 1), beside(trials[1], 1), beside(trials[2], queues)};
  trials[1].run(
      fmt::format("eedbqstop -d OTHER && yes '{}' | head -n {} | tpmon put -d OTHER", message(0), backlog));
  // Autovacuum would otherwise do this during the others' turns.
  trials[1].sql.script("VACUUM ANALYZE");
  const std::array<std::string, 3> names{"tpmon alone", fmt::format("tpmon beside {} waiting", backlog),
                                         fmt::format("tpmon beside {} idle queues", queues)};
  std::vector<Measure> flows;
  std::vector<Measure> listings;
  for (std::size_t i = 0; i < names.size(); ++i) {
    flows.push_back({names[i], [&, i] {
                       Flow flow(*contenders[i]);
                       const double rate = flow.rate_over(run.scaled(10s));
                       flow.finish();
                       return rate;
                     }});
    listings.push_back({names[i], [&, i] {
                          contenders[i]->start();
                          const double seconds = seconds_for([&] { trials[i].run("eedbqls"); });
                          contenders[i]->stop();
                          return 1000 * seconds;
                        }});
  }
  run.compare("Flow", "messages/s", flows);
  run.compare("eedbqls", "ms", listings);
  require(trials[1].sql.query("SELECT sum(depth) FROM dbq.queues").integer() == backlog, "the backlog has changed");
}

}  // namespace bench
