// tpmon as a contender: the real commands and the real monitor.

#include <fmt/format.h>

#include "contender.hpp"
#include "monitor/trace/activity.hpp"

namespace bench {
namespace {

std::string service_of(const Workload& workload) {
  switch (workload.work) {
    case Work::count:
      return fmt::format("module: " BUILD_DIR "/lib/libbench_service.so, entry: count{}",
                         workload.batch >= 1000 ? "_all" : "");
    case Work::stamp: return "module: " BUILD_DIR "/lib/libbench_service.so, entry: stamp";
    case Work::post_cpp: return "module: " BUILD_DIR "/lib/libbank.so, entry: post";
    case Work::post_all_cpp: return "module: " BUILD_DIR "/lib/libbank.so, entry: post_all";
    case Work::post_each: return "sql: bank.post";
    case Work::post_all: return "sql: bank.post_all";
    default: return fmt::format("command: [{}]", fmt::join(script_command(workload.work), ", "));
  }
}

class Tpmon : public Contender {
 public:
  Tpmon(Trial& its_trial, const Workload& its_workload) : Contender(its_trial, its_workload) {
    trial.write(
        "tpmon.yaml",
        fmt::format(
            "name: BENCH\nthreads: {}\ngroups:\n  Q: {{partitions: {}, service: {{{}, batch: {}}}{}{}}}\n{}",
            workload.threads, workload.queues, service_of(workload), workload.batch,
            workload.history ? ", history: 400d" : "",
            workload.capacity > 0 ? fmt::format(", capacity: {}", workload.capacity) : "", workload.more_groups));
    trial.run("tpmon apply");
    if (!workload.trace.empty()) {
      trial.write("mqat.ini", workload.trace);
      trial.run(
          fmt::format("echo 'ALTER QLOCAL({}) MAXDEPTH(999999999)' | tpmon runmqsc", tpmon::trace::trace_queue));
    }
    names_ = trial.sql.query(R"(SELECT queue FROM dbq.queues WHERE "group" = 'Q' ORDER BY 1)").texts();
  }

  [[nodiscard]] std::string put_one(const std::string& body) const override {
    return fmt::format("SELECT dbq.put('{}', {})", names_.front(), body);
  }
  [[nodiscard]] std::string put_many(int queue) const override {
    return fmt::format("SELECT dbq.put_many('{}', $1::text[])", names_.at(queue - 1));
  }
  void load(int queue, const std::string& file) override {
    const std::string job = workload.job_flags.empty() ? "" : fmt::format("--job {} {}", queue, workload.job_flags);
    trial.run(fmt::format("tpmon put -q {} {} {}", names_.at(queue - 1), job, file));
  }

  void start() override {
    spawn_monitors("");
    // A monitor looks at each of its queues once, and then its threads rest.
    await(
        [&] {
          return trial.sql
              .query(
                  "SELECT count(*) > 0 AND bool_and(state_change < now() - interval '200 ms') FROM pg_stat_activity"
                  " WHERE datname = current_database() AND application_name LIKE '%service'")
              .boolean();
        },
        std::chrono::milliseconds(50));
  }

  void stop() override {
    await([&] { return left() == 0; }, std::chrono::milliseconds(20));
    for (const auto& monitor : monitors_) monitor->signal(SIGTERM);
    finish_monitors();
  }

  // The time of the whole command, its start and end included.
  double drain(std::int64_t messages) override {
    const double seconds = seconds_for([&] {
      spawn_monitors("--until-empty");
      finish_monitors();
    });
    require(left() == 0, "tpmon left messages on its queues");
    if (workload.job_flags == "--results")
      require(trial.sql.query("SELECT count(reply) FROM dbq.job_results").integer() == messages,
              "replies are missing");
    if (workload.trace.find("Trace=ON") != std::string::npos) {
      const std::string gets = trial.run("tpmon amqsact | grep --count MQXF_GET");
      require(std::stoll(gets) >= messages, "the trace has too few gets: " + gets);
    }
    return seconds;
  }

 private:
  void spawn_monitors(const std::string& flags) {
    for (int i = 0; i < workload.monitors; ++i)
      monitors_.push_back(
          trial.spawn("NODE_PATH=" BUILD_DIR "/clients/node_modules exec tpmon run --no-apply " + flags));
  }

  void finish_monitors() {
    for (const auto& monitor : std::exchange(monitors_, {})) finish(*monitor);
  }

  std::int64_t left() {
    return trial.sql.query(R"(SELECT sum(depth) FROM dbq.queues WHERE "group" = 'Q')").integer();
  }

  std::vector<std::string> names_;
  std::vector<std::unique_ptr<Process>> monitors_;
};

}  // namespace

const Entrant tpmon_entrant{
    "tpmon", [](Trial& trial, const Workload& workload) { return std::make_unique<Tpmon>(trial, workload); }};

}  // namespace bench
