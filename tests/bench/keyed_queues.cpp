#include "keyed_queues.hpp"

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "contender.hpp"

namespace bench {
namespace {

class KeyedTpmon : public KeyedQueue {
 public:
  KeyedTpmon(Trial& trial, int transactions, int batch) : trial_(trial) {
    trial.write(
        "tpmon.yaml",
        fmt::format("groups: {{G: {{queues: [Q], ordering: key, service: {{module: '{}/lib/libbench_service.so',"
                    " entry: by_key, max_transactions: {}, batch: {}}}}}}}",
                    BUILD_DIR, transactions, batch));
    trial.run("tpmon apply");
  }

  [[nodiscard]] std::string put(const std::string& rows) const override {
    return "SELECT dbq.put_many('Q', array_agg(body), array_agg(key)) FROM (" + rows + ") rows";
  }

  // As a monitor leaves them, without the minutes that it takes to fail each key.
  void fail_every_key() override {
    trial_.sql.script(
        "UPDATE dbq_store.message SET retry_at = now() + interval '1 day', last_error = 'failed' WHERE queue_id > 0"
        " AND seq IN (SELECT min(seq) FROM dbq_store.message GROUP BY key);"
        "SELECT count(*) FROM dbq_store.find_queue('Q') q, dbq_store.park(q.id, dbq_store.fence_keys(q.id, "
        "q.revision, false),"
        " ARRAY(SELECT seq FROM dbq_store.message))");
    trial_.run("eedbqls");
  }

  void start() override {
    monitor_ = trial_.spawn("exec tpmon run");
    require(monitor_->logs("TPM00001-I"), "the monitor did not start: " + monitor_->err());
  }
  void stop() override { monitor_->end(SIGTERM); }

 private:
  Trial& trial_;
  std::unique_ptr<Process> monitor_;
};

class KeyedGraphile : public KeyedQueue {
 public:
  KeyedGraphile(Trial& trial, int transactions) : trial_(trial), transactions_(transactions) {
    trial.run(graphile_command(trial, "migrate"));
  }

  [[nodiscard]] std::string put(const std::string& rows) const override {
    return "SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(SELECT ('task', body::json, key, NULL, NULL, NULL, "
           "NULL, NULL)"
           "::graphile_worker.job_spec FROM (" +
           rows + ") rows))";
  }

  // A job that has failed lets the next of its queue run, so the only way to keep a key's order is to leave its
  // queue locked.
  void fail_every_key() override {
    trial_.sql.script(
        "UPDATE graphile_worker._private_job_queues SET locked_at = now(), locked_by = 'failed'"
        " WHERE id IN (SELECT job_queue_id FROM graphile_worker._private_jobs)");
  }

  void start() override {
    trial_.sql.script("ANALYZE");
    worker_ = trial_.spawn(graphile_command(trial_, fmt::format("by_key {}", transactions_)));
    require(worker_->logs("running"), "graphile-worker failed: " + worker_->err());
  }
  void stop() override {
    worker_.reset();
    end_other_sessions(trial_);
    trial_.sql.script(
        "UPDATE graphile_worker._private_job_queues SET locked_at = NULL, locked_by = NULL WHERE locked_by <> "
        "'failed';"
        "UPDATE graphile_worker._private_jobs SET locked_at = NULL, locked_by = NULL WHERE locked_at IS NOT NULL");
  }

 private:
  static void end_other_sessions(Trial& trial) {
    trial.sql.query(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database()"
        " AND pid <> pg_backend_pid() AND application_name <> 'snapshot'");
  }

  Trial& trial_;
  int transactions_;
  std::unique_ptr<Process> worker_;
};

class HeadSearch : public KeyedQueue {
 public:
  HeadSearch(Trial& trial, int transactions, int batch)
      : trial_(trial), transactions_(transactions), batch_(batch) {
    trial.sql.script(
        "CREATE TABLE job (id bigserial PRIMARY KEY, key text, run_at timestamptz DEFAULT now(), body text)"
        " WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000); CREATE INDEX ON job "
        "(key, id)");
  }

  [[nodiscard]] std::string put(const std::string& rows) const override {
    return "INSERT INTO job (key, body) " + rows;
  }
  void fail_every_key() override {
    trial_.sql.script(
        "UPDATE job SET run_at = now() + interval '1 day' WHERE id IN (SELECT min(id) FROM job GROUP BY key)");
  }

  void start() override {
    trial_.sql.script("ANALYZE");
    for (int i = 0; i < transactions_; ++i)
      consumers_.emplace_back([this](const std::stop_token& stop) { consume(stop); });
  }
  void stop() override {
    for (std::jthread& consumer : consumers_) consumer.request_stop();
    consumers_.clear();
  }

 private:
  void consume(const std::stop_token& stop) const {
    Connection connection(trial_.route);
    connection.script("SET jit = off");
    while (!stop.stop_requested()) {
      connection.script("BEGIN");
      const tpmon::dbq::Result heads = connection.recurring(
          "DELETE FROM job WHERE id = ANY (ARRAY(SELECT id FROM job j WHERE run_at <= now()"
          " AND id = (SELECT min(id) FROM job e WHERE e.key = j.key) ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED)) "
          "RETURNING key, body",
          {batch_});
      for (int row = 0; row < heads.rows(); ++row)
        serve_by_key(trial_.directory, trial_.tally, heads.bytes(row, 0), heads.bytes(row, 1));
      connection.script("COMMIT");
      if (heads.rows() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(transactions_));
    }
  }

  Trial& trial_;
  int transactions_;
  int batch_;
  std::vector<std::jthread> consumers_;
};

}  // namespace

const std::vector<KeyedEntrant> keyed_entrants{
    {"tpmon", [](Trial& trial, int transactions,
                 int batch) { return std::make_unique<KeyedTpmon>(trial, transactions, batch); }},
    {"SKIP LOCKED", [](Trial& trial, int transactions,
                       int batch) { return std::make_unique<HeadSearch>(trial, transactions, batch); }},
    {"graphile-worker", [](Trial& trial, int transactions, int /*batch*/) {
       return std::make_unique<KeyedGraphile>(trial, transactions);
     }}};

}  // namespace bench
