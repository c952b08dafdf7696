// The peers that are only SQL. Their consumers are threads here, with tpmon's own pipelined, prepared statements.

#include <fmt/format.h>
#include <libpq-fe.h>

#include <future>
#include <thread>

#include "contender.hpp"
#include "dbq/pg/pipeline.hpp"

namespace bench {
namespace {

using tpmon::dbq::Pipeline;
using tpmon::dbq::Result;

// Each has a function take(queue, most), which returns bodies and removes them when its transaction commits.
class SqlPeer : public Contender {
 public:
  using Contender::Contender;
  SqlPeer(const SqlPeer&) = delete;
  SqlPeer& operator=(const SqlPeer&) = delete;
  ~SqlPeer() override { stopping_ = true; }

  void start() override {
    stopping_ = false;
    for (int queue = 1; queue <= workload.queues; ++queue)
      consumers_.push_back(std::async(std::launch::async, [this, queue] { consume(queue); }));
  }

  void stop() override {
    stopping_ = true;
    for (auto& consumer : std::exchange(consumers_, {})) consumer.get();
  }

 protected:
  // Each line starts with the prefix. The bodies have no tab or backslash.
  void copy(const std::string& target, const std::string& prefix, std::span<const std::string> bodies) {
    std::string text;
    for (const std::string& body : bodies) text.append(prefix).append(body) += '\n';
    PGconn* native = trial.sql.native();
    PQclear(PQexec(native, ("COPY " + target + " FROM STDIN").c_str()));
    PQputCopyData(native, text.data(), static_cast<int>(text.size()));
    PQputCopyEnd(native, nullptr);
    const Result result(PQgetResult(native));
    require(result.affected_rows() == std::ssize(bodies) && PQgetResult(native) == nullptr, PQerrorMessage(native));
  }

  // What a consumer runs on finding nothing. It takes the queue as $1.
  const char* when_empty = nullptr;

 private:
  void consume(int queue) {
    Pipeline pipeline{Connection(trial.route)};
    if (workload.batch > 1 && workload.work != Work::count)
      pipeline.connection().script("SET enable_seqscan = off; SET jit = off");
    for (bool prompted = false;;) {
      const bool last = stopping_;
      if (workload.work == Work::count || workload.work == Work::stamp ? serve(pipeline, queue)
                                                                       : post(pipeline, queue)) {
        prompted = false;
      } else if (when_empty != nullptr && !std::exchange(prompted, true)) {
        pipeline.queue(when_empty, {queue}, {});
        pipeline.flush();
      } else if (last) {
        return;
      } else {
        prompted = false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  }

  bool serve(Pipeline& pipeline, int queue) {
    Result bodies;
    pipeline.queue("BEGIN", {}, {});
    pipeline.queue("SELECT * FROM take($1, $2)", {queue, workload.batch}, {}, &bodies, tpmon::dbq::Format::binary);
    pipeline.flush();
    for (int row = 0; row < bodies.rows(); ++row) {
      if (workload.work == Work::stamp) note_latency(trial.directory, bodies.bytes(row, 0));
      trial.tally.add(bodies.bytes(row, 0));
    }
    pipeline.queue("COMMIT", {}, {});
    pipeline.flush();
    return bodies.rows() > 0;
  }

  // The whole transaction is one statement, and no body leaves the server.
  bool post(Pipeline& pipeline, int queue) {
    Result posted;
    pipeline.queue(
        workload.work == Work::post_all
            ? "SELECT cardinality(bank.post_all(array_agg(body))) FROM take($1, $2) body HAVING count(*) > 0"
            : "SELECT count(bank.post(body)) FROM take($1, $2) body",
        {queue, workload.batch}, {}, &posted);
    pipeline.flush();
    const std::int64_t count = posted.rows() == 0 ? 0 : posted.integer();
    trial.tally.count += count;
    return count > 0;
  }

  std::atomic<bool> stopping_ = false;
  std::vector<std::future<void>> consumers_;
};

class SkipLocked : public SqlPeer {
 public:
  SkipLocked(Trial& its_trial, const Workload& its_workload) : SqlPeer(its_trial, its_workload) {
    trial.load_sql("tests/bench/peers/skip_locked.sql");
  }

  [[nodiscard]] std::string put_one(const std::string& body) const override {
    return fmt::format("INSERT INTO job (queue, body) VALUES (1, {})", body);
  }
  [[nodiscard]] std::string put_many(int queue) const override {
    return fmt::format("INSERT INTO job (queue, body) SELECT {}, unnest($1::text[])", queue);
  }

  double drain(std::int64_t messages) override {
    const std::vector<std::string> script = script_command(workload.work);
    if (script.empty()) return SqlPeer::drain(messages);
    std::string variables = "NODE_PATH=" BUILD_DIR "/clients/node_modules";
    for (const auto& [name, value] : trial.sql.environment()) {
      if (!value.empty()) variables += fmt::format(" {}='{}'", name, value);
    }
    if (workload.batch > 1) variables += " PGOPTIONS='-c enable_seqscan=off -c jit=off'";
    return seconds_for([&] {
      trial.run(fmt::format("{} {} {} {}", variables, fmt::join(script, " "), workload.queues, workload.batch));
    });
  }

 private:
  void load_chunk(int queue, std::span<const std::string> bodies) override {
    copy("job (queue, body)", fmt::format("{}\t", queue), bodies);
  }
};

// The limit for any queue: the bodies are read from a table in order, and nothing is locked, marked or removed.
class NoQueue : public SqlPeer {
 public:
  NoQueue(Trial& its_trial, const Workload& its_workload) : SqlPeer(its_trial, its_workload) {
    trial.load_sql("tests/bench/peers/no_queue.sql");
  }

  [[nodiscard]] std::string put_one(const std::string& /*body*/) const override { return {}; }
  [[nodiscard]] std::string put_many(int queue) const override {
    return fmt::format("INSERT INTO work (queue, body) SELECT {}, unnest($1::text[])", queue);
  }
};

class Pgq : public SqlPeer {
 public:
  Pgq(Trial& its_trial, const Workload& its_workload, bool by_copy)
      : SqlPeer(its_trial, its_workload), by_copy_(by_copy) {
    trial.load_sql("tests/bench/peers/pgq.sql");
    trial.sql.query("SELECT create_queue(generate_series(1, $1))", {workload.queues});
    // The consumer ticks for itself, where pgqd would do it once a second.
    when_empty = "SELECT pgq.ticker($1)";
  }

  [[nodiscard]] std::string put_one(const std::string& body) const override {
    return fmt::format("SELECT pgq.insert_event('1', 'bench', {})", body);
  }
  [[nodiscard]] std::string put_many(int queue) const override {
    return fmt::format("SELECT count(pgq.insert_event('{}', 'bench', body)) FROM unnest($1::text[]) body", queue);
  }

 private:
  [[nodiscard]] std::size_t chunk_size() const override { return workload.batch; }

  void load_chunk(int queue, std::span<const std::string> bodies) override {
    if (by_copy_) {
      tpmon::dbq::Transaction transaction(trial.sql);
      const std::string table = trial.sql.query("SELECT pgq.current_event_table($1)", {queue}).text();
      copy(table + " (ev_time, ev_type, ev_data)", "now\tbench\t", bodies);
      transaction.commit();
    } else {
      Contender::load_chunk(queue, bodies);
    }
    trial.sql.query(when_empty, {queue});
  }

  bool by_copy_;
};

}  // namespace

const Entrant skip_locked{"SKIP LOCKED", [](Trial& trial, const Workload& workload) {
                            return std::make_unique<SkipLocked>(trial, workload);
                          }};
const Entrant no_queue{
    "no queue", [](Trial& trial, const Workload& workload) { return std::make_unique<NoQueue>(trial, workload); }};
const Entrant pgq{
    "PgQ", [](Trial& trial, const Workload& workload) { return std::make_unique<Pgq>(trial, workload, false); }};
const Entrant pgq_by_copy{"PgQ, loaded by COPY", [](Trial& trial, const Workload& workload) {
                            return std::make_unique<Pgq>(trial, workload, true);
                          }};

}  // namespace bench
