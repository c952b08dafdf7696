// Debit-credit. Each branch has a queue and a consumer, or a client of pgbench's.

#include <fmt/core.h>

#include "run.hpp"
#include "tests/support/proxy.hpp"

namespace bench {
namespace {

constexpr int branches = 4;

const char* const order_script = R"(\set branch :client_id + 1
\set account :client_id * 100000 + random(1, 100000)
\set teller :client_id * 10 + random(1, 10)
\set amount random(-5000, 5000)
\set id random(1, 4611686018427387904)
BEGIN;
UPDATE bank.account SET balance = balance + :amount WHERE id = :account RETURNING balance;
UPDATE bank.teller SET balance = balance + :amount WHERE id = :teller;
UPDATE bank.branch SET balance = balance + :amount WHERE id = :branch;
INSERT INTO bank.history VALUES (:id, :account, :teller, :branch, :amount, now());
COMMIT;
)";

class Bank {
 public:
  // With a port, what is timed reaches the database there.
  Bank(Run& run, std::optional<int> port) : run_(run), port_(port) {}

  Measure pgbench(const std::string& name, std::int64_t orders) {
    return {name, [=, this, orders = run_.scaled(orders)] {
              Trial trial(run_.cluster);
              open_books(trial);
              get_set(trial);
              const double rate = trial.pgbench(order_script, branches, orders);
              check_books(trial, orders);
              return rate;
            }};
  }

  Measure queue(const Entrant& entrant, const std::string& detail, Work work, int batch, std::int64_t orders) {
    return queue(entrant, detail, {work, batch, branches}, orders);
  }

  Measure queue(const Entrant& entrant, const std::string& detail, const Workload& workload, std::int64_t orders) {
    return {entrant.name + detail, [=, this, orders = run_.scaled(orders)] {
              Trial trial(run_.cluster);
              open_books(trial);
              const auto contender = entrant.make(trial, workload);
              for (int branch = 1; branch <= branches; ++branch) {
                write_orders(trial, orders, branch, workload.bad_every);
                contender->load(branch, "orders");
              }
              get_set(trial);
              const double seconds = contender->drain(orders);
              const std::int64_t bad = workload.bad_every == 0 ? 0 : orders / workload.bad_every;
              check_books(trial, orders - bad);
              return static_cast<double>(orders) / seconds;
            }};
  }

 private:
  static void open_books(Trial& trial) {
    trial.load_sql("services/bank/bank.sql");
    trial.sql.script("VACUUM ANALYZE bank.account, bank.teller, bank.branch");
  }

  static void write_orders(Trial& trial, std::int64_t orders, int branch, int bad_every) {
    const std::int64_t each = orders / branches;
    std::ofstream file(trial.directory / "orders");
    trial.sql.stream(R"(SELECT rpad(replace(bank.sample_order(id, $3)::text, '"account" : ',
                                            CASE WHEN id % nullif($5, 0) = 0 THEN '"account" : -' ELSE '"account" : ' END), $4)
                        FROM generate_series($1::bigint, $2) id)",
                     {(branch - 1) * each + 1, branch * each, branch, usual_bytes, bad_every},
                     [&](const tpmon::dbq::Result& row) { file << row.bytes(0, 0) << '\n'; });
  }

  void get_set(Trial& trial) const {
    if (port_) trial.route = tpmon::test::at_ports(trial.direct, {*port_});
    trial.checkpoint();
  }

  static void check_books(Trial& trial, std::int64_t orders) {
    require(trial.sql.query("SELECT balanced AND postings = $1 FROM bank.books", {orders}).boolean(),
            fmt::format("the books do not balance after {} orders", orders));
  }

  Run& run_;
  std::optional<int> port_;
};

}  // namespace

void debit_credit(Run& run) {
  Bank bank(run, std::nullopt);
  constexpr std::int64_t few = 40'000;
  constexpr std::int64_t many = 120'000;
  run.compare("Debit-credit, 1 a commit", "orders/s",
              {bank.queue(skip_locked, ", 1", Work::post_each, 1, few), bank.pgbench("pgbench, no queue", few),
               bank.queue(tpmon_entrant, ", C++, 1", Work::post_cpp, 1, few),
               bank.queue(tpmon_entrant, ", SQL, 1", Work::post_each, 1, few),
               bank.queue(graphile_worker, ", 1", Work::post_each, 1, few / 4)});
  run.compare("Debit-credit, 64 a commit", "orders/s",
              {bank.queue(skip_locked, ", 64", Work::post_each, 64, many),
               bank.queue(tpmon_entrant, ", C++, 64", Work::post_cpp, 64, many),
               bank.queue(tpmon_entrant, ", SQL, 64", Work::post_each, 64, many),
               bank.queue(pgq, ", 64", Work::post_each, 64, many),
               bank.queue(no_queue, ", 64", Work::post_each, 64, many)});
  run.compare("Debit-credit, 500 at once", "orders/s",
              {bank.queue(pgq, ", array of 500", Work::post_all, 500, 2 * many),
               bank.queue(tpmon_entrant, ", SQL, array of 500", Work::post_all, 500, 2 * many),
               bank.queue(tpmon_entrant, ", C++, array of 500", Work::post_all_cpp, 500, 2 * many),
               bank.queue(skip_locked, ", array of 500", Work::post_all, 500, 2 * many),
               bank.queue(no_queue, ", array of 500", Work::post_all, 500, 2 * many)});
}

void bad_records(Run& run) {
  Bank bank(run, std::nullopt);
  for (const auto& [name, work, batch, orders] : {std::tuple{"1 a commit", Work::post_each, 1, 16'000},
                                                  {"1,000 a commit", Work::post_each, 1000, 80'000},
                                                  {"an array of 1,000", Work::post_all, 1000, 160'000}}) {
    std::vector<Measure> measures;
    for (const auto& [share, every, most] : {std::tuple{", none", 0, 160'000},
                                             {", 0.1%", 1000, 160'000},
                                             {", 1%", 100, 40'000},
                                             {", 10%", 10, 16'000}}) {
      measures.push_back(bank.queue(tpmon_entrant, share,
                                    {.work = work, .batch = batch, .queues = branches, .bad_every = every},
                                    std::min(orders, most)));
    }
    run.compare(fmt::format("Debit-credit with bad orders, {}", name), "orders/s", measures);
  }
}

void other_languages(Run& run) {
  Bank bank(run, std::nullopt);
  for (const auto& [language, work] :
       {std::pair<std::string, Work>{"Python", Work::post_python}, {"Node", Work::post_node}}) {
    for (const auto& [batch, orders] : {std::pair{1, 16'000}, {64, 32'000}}) {
      std::vector measures{bank.queue(skip_locked, "", work, batch, orders),
                           bank.queue(tpmon_entrant, "", work, batch, orders)};
      if (work == Work::post_node && batch == 1)
        measures.push_back(bank.queue(graphile_worker, "", work, batch, orders));
      run.compare(fmt::format("Debit-credit in {}, {} a commit", language, batch), "orders/s", measures);
    }
  }
}

void watching(Run& run) {
  Bank bank(run, std::nullopt);
  for (const auto& [batch, orders] : {std::pair{1, 40'000}, {64, 120'000}}) {
    const auto variant = [&, batch = batch, orders = orders](const char* name, const std::string& trace,
                                                             bool history) {
      const std::string rules = trace.empty() ? "" : "ApplicationTrace:\nApplName=Q\n" + trace;
      return bank.queue(
          tpmon_entrant, name,
          {.work = Work::post_cpp, .batch = batch, .queues = branches, .trace = rules, .history = history}, orders);
    };
    run.compare(fmt::format("Debit-credit in C++, {} a commit", batch), "orders/s",
                {variant(", plain", "", false), variant(", trace off", "Trace=OFF", false),
                 variant(", MEDIUM", "Trace=ON\nTraceLevel=MEDIUM", false), variant(", history", "", true)});
  }
}

void job_results(Run& run) {
  Bank bank(run, std::nullopt);
  for (const auto& [name, work, batch, orders] : {std::tuple{"SQL, 1 a commit", Work::post_each, 1, 24'000},
                                                  {"C++, 1 a commit", Work::post_cpp, 1, 24'000},
                                                  {"SQL, 64 a commit", Work::post_each, 64, 80'000},
                                                  {"C++, 64 a commit", Work::post_cpp, 64, 80'000},
                                                  {"SQL, an array of 500", Work::post_all, 500, 160'000}}) {
    run.compare(fmt::format("Debit-credit in {}", name), "orders/s",
                {bank.queue(tpmon_entrant, ", a job",
                            {.work = work, .batch = batch, .queues = branches, .job_flags = "--again"}, orders),
                 bank.queue(tpmon_entrant, ", with --results",
                            {.work = work, .batch = batch, .queues = branches, .job_flags = "--results"}, orders)});
  }
}

void far_database(Run& run) {
  tpmon::test::Proxy proxy(run.cluster.directory / "tpmon-data/.s.PGSQL.5432");
  const auto round_trip_ms = [&](const std::string& address) {
    Connection connection(address);
    std::vector<double> times(500);
    for (double& time : times) time = 1000 * seconds_for([&] { connection.query("SELECT"); });
    return std::vector{quantile(times, 0.5)};
  };
  proxy.delay(std::chrono::milliseconds(1));
  run.report({"A round trip",
              "ms",
              {{"direct", round_trip_ms(run.cluster.address)},
               {"through the proxy", round_trip_ms(tpmon::test::at_ports(run.cluster.address, {proxy.port()}))}}});
  Bank bank(run, proxy.port());
  run.compare("Debit-credit through the proxy", "orders/s",
              {
                  bank.pgbench("pgbench, no queue", 2400),
                  bank.queue(tpmon_entrant, ", C++, 1", Work::post_cpp, 1, 8000),
                  bank.queue(tpmon_entrant, ", SQL, 1", Work::post_each, 1, 8000),
                  bank.queue(tpmon_entrant, ", C++, 64", Work::post_cpp, 64, 64'000),
                  bank.queue(tpmon_entrant, ", array of 500", Work::post_all, 500, 160'000),
              });
}

}  // namespace bench
