// graphile-worker as a contender. Its jobs have no queue name, which is its fast way, and so no order.

#include <fmt/core.h>

#include "contender.hpp"

namespace bench {
namespace {

class Graphile : public Contender {
 public:
  Graphile(Trial& its_trial, const Workload& its_workload) : Contender(its_trial, its_workload) {
    trial.run(command("migrate"));
  }

  [[nodiscard]] std::string put_one(const std::string& body) const override {
    return fmt::format("SELECT id FROM graphile_worker.add_job('task', CAST({} AS json))", body);
  }
  [[nodiscard]] std::string put_many(int /*queue*/) const override {
    return "SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(SELECT"
           " ('task', body::json, NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec"
           " FROM unnest($1::text[]) body))";
  }

  void start() override {
    // Its fetch is planned from the table's statistics.
    if (trial.sql.query("SELECT FROM graphile_worker._private_jobs LIMIT 1").rows() > 0)
      trial.sql.script("ANALYZE");
    worker_ = trial.spawn(
        command(workload.work == Work::count ? "count" : (workload.work == Work::stamp ? "stamp" : "post")));
    await([&] { return worker_->err().find("running") != std::string::npos || !worker_->running(); });
    require(worker_->running(), "graphile-worker failed: " + worker_->err());
  }

  void stop() override {
    await([&] { return trial.sql.query("SELECT FROM graphile_worker._private_jobs LIMIT 1").rows() == 0; },
          std::chrono::milliseconds(10));
    worker_.reset();
  }

 private:
  [[nodiscard]] std::string command(const char* work) const { return graphile_command(trial, work); }

  std::unique_ptr<Process> worker_;
};

}  // namespace

std::string graphile_command(const Trial& trial, const std::string& arguments) {
  return fmt::format(
      "NODE_PATH={}/peers/node_modules PEER_DATABASE='socket://tpmon@{}?db={}' node "
      "{}/tests/bench/peers/graphile.cjs {}",
      BUILD_DIR, (trial.directory.parent_path() / "tpmon-data").string(), trial.name, SOURCE_DIR, arguments);
}

const Entrant graphile_worker{"graphile-worker", [](Trial& trial, const Workload& workload) {
                                return std::make_unique<Graphile>(trial, workload);
                              }};

}  // namespace bench
