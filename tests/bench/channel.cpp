// Durable sends and receives over AMQP 1.0, beside RabbitMQ and beside other clients' heavy work, and what idle
// connections cost.

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "run.hpp"
#include "tests/support/proxy.hpp"

namespace bench {
namespace {

std::string client(const char* mode, int port, const std::string& address, std::int64_t count,
                   const std::string& extra = "") {
  return fmt::format(
      "NODE_PATH={}/clients/node_modules exec node {}/tests/bench/peers/amqp_client.cjs {} {} {} {} {}", BUILD_DIR,
      SOURCE_DIR, mode, port, address, count, extra);
}

int free_port() {
  return tpmon::test::listen_on_loopback().second;
}

struct Broker {
  std::string name;
  int port = 0;
  std::string address;
};

std::unique_ptr<Process> start_tpmon(Trial& trial, int port, const std::string& channel_attributes = "") {
  trial.write("tpmon.yaml", "name: BENCH\n");
  trial.write("setup.mqsc", fmt::format(R"(DEFINE QLOCAL(Q) MAXDEPTH(999999999) REPLACE
DEFINE CHANNEL(BENCH) CHLTYPE(SVRCONN) REPLACE {}
SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('bench') AUTHADD(CONNECT)
SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL('bench') AUTHADD(PUT,GET)
SET AUTHREC OBJTYPE(TOPIC) PROFILE(SYSTEM.BASE.TOPIC) PRINCIPAL('bench') AUTHADD(PUB,SUB)
DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR) REPLACE
)",
                                        channel_attributes, port));
  trial.run("tpmon apply && tpmon runmqsc <setup.mqsc && echo bench | tpmon user add bench");
  auto monitor = trial.spawn("exec tpmon run");
  require(monitor->logs("TPM00001-I"), "the monitor did not start: " + monitor->err());
  return monitor;
}

// Debian's, with its own settings, on loopback and with a port mapper of its own.
std::vector<std::unique_ptr<Process>> start_rabbitmq(Trial& trial, int port, int queue_count) {
  trial.write("enabled_plugins", "[rabbitmq_amqp1_0].");
  trial.write("rabbitmq.conf",
              fmt::format("listeners.tcp.1 = 127.0.0.1:{}\ndistribution.listener.interface = 127.0.0.1\n"
                          "load_definitions = {}/definitions.json\n",
                          port, trial.directory.string()));
  std::string queues;
  for (int number = 0; number < queue_count; ++number) {
    for (const char* type : {"classic", "quorum"}) {
      queues += fmt::format(R"({0}{{"name": "{1}{2}", "vhost": "/", "durable": true, "auto_delete": false,
                                   "arguments": {{"x-queue-type": "{1}"}}}})",
                            queues.empty() ? "" : ",", type, number);
    }
  }
  trial.write("definitions.json", R"({
    "vhosts": [{"name": "/"}], "users": [{"name": "bench", "password": "bench", "tags": ""}],
    "permissions": [{"user": "bench", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
    "queues": [)" + queues + "]}");
  const std::string environment = fmt::format(
      "export HOME=$PWD ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT={} RABBITMQ_DIST_PORT={} "
      "RABBITMQ_NODENAME=bench@localhost"
      " RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/enabled_plugins"
      " RABBITMQ_MNESIA_BASE=$PWD/rabbitmq RABBITMQ_LOG_BASE=$PWD/rabbitmq RABBITMQ_LOGS=-; ",
      free_port(), free_port());
  std::vector<std::unique_ptr<Process>> processes;
  processes.push_back(trial.spawn(environment + "exec epmd"));
  trial.run(environment + "timeout 60 bash -c 'until epmd -names; do sleep 0.05; done'");
  processes.push_back(trial.spawn(environment + "exec /usr/lib/rabbitmq/bin/rabbitmq-server >&2"));
  require(processes.back()->logs("Server startup complete"), "RabbitMQ did not start: " + processes.back()->err());
  return processes;
}

double rate(const Trial& trial, const std::string& command, std::int64_t count) {
  double seconds = 0;
  std::int64_t sum = 0;
  std::istringstream(trial.run(command)) >> seconds >> sum;
  require(sum == sum_to(count), "the client did not see each message once");
  return static_cast<double>(count) / seconds;
}

double resident_mb(const Trial& trial, const Process& monitor) {
  return std::stod(trial.run(fmt::format(
      "ps -o rss= --pid {0} --ppid {0} | awk '{{kb += $1}} END {{print kb * 1.024 / 1000}}'", monitor.pid())));
}

// What another client does meanwhile. Each runs until it is killed, and says `begun` first.
struct Nuisance {
  std::string name;
  std::string set_up;
  std::vector<std::string> commands;
  bool holds_catalog = false;
};

std::vector<Nuisance> nuisances(int port) {
  const std::string url = fmt::format(" --url amqp://bench:bench@127.0.0.1:{}/BENCH", port);
  const std::string publish = client("flood", port, "topic://news", 1'000, "200");
  return {
      {"alone"},
      {"a hung subscriber", "", {client("hang", port, "topic://news", 0), publish}},
      {"a fan-out to 1,000",
       "seq -f \"DEFINE SUB(S%g) TOPICSTR('news') DESTCLAS(MANAGED)\" 1000 | tpmon runmqsc",
       {publish}},
      {"a subscription during apply", "", {"echo begun >&2; exec tpmon sub news --durable late -n 0" + url}, true},
      {"8 senders of 4 MB", "echo 'DEFINE QLOCAL(LARGE) MAXDEPTH(999999999)' | tpmon runmqsc",
       std::vector(8, client("flood", port, "LARGE", 2, "4000000"))},
      {"600 MB unsettled",
       "echo 'DEFINE QLOCAL(LARGE)' | tpmon runmqsc && head -c 600000000 /dev/zero | tpmon put -q LARGE "
       "--record-length 2000000",
       {client("hoard", port, "LARGE", 0)}}};
}

}  // namespace

void bystander(Run& run) {
  Row latency{"A bystander's put over AMQP, 99th percentile, beside", "ms"};
  Row memory{"The gateway's peak memory beside", "MB"};
  const int port = free_port();
  for (const Nuisance& nuisance : nuisances(port)) {
    if (!run.wants(nuisance.name)) continue;
    Trial trial(run.cluster);
    const auto monitor = start_tpmon(trial, port);
    if (!nuisance.set_up.empty()) trial.run(nuisance.set_up + " >/dev/null");
    trial.checkpoint();
    // As a setup script does for as long as it runs.
    if (nuisance.holds_catalog) trial.sql.script("BEGIN; SELECT FROM dbq_store.manager FOR UPDATE");
    std::vector<std::unique_ptr<Process>> others;
    for (const std::string& command : nuisance.commands) {
      const bool began = others.emplace_back(trial.spawn(command))->logs("begun");
      require(began, "a client did not begin: " + others.back()->err());
    }
    latency.figures.push_back(
        {nuisance.name, {std::stod(trial.run(client("probe", port, "Q", run.scaled(1'008))))}});
    memory.figures.push_back(
        {nuisance.name,
         {std::stod(trial.run(fmt::format("awk '$1 == \"VmHWM:\" {{print $2 * 1.024 / 1000}}' /proc/$(pgrep "
                                          "--parent {} --exact tpmon-gateway)/status",
                                          monitor->pid())))}});
    for (const auto& other : others) require(other->running(), "a client ended early: " + other->err());
    if (nuisance.holds_catalog) trial.sql.script("ROLLBACK");
  }
  run.report(std::move(latency));
  run.report(std::move(memory));
}

void channels(Run& run) {
  Trial trial(run.cluster);
  const int rabbitmq_port = free_port();
  std::vector<Broker> brokers{{"RabbitMQ, classic queue", rabbitmq_port, "/amq/queue/classic"},
                              {"RabbitMQ, quorum queue", rabbitmq_port, "/amq/queue/quorum"},
                              {"tpmon", free_port(), "Q"}};
  const auto monitor = start_tpmon(trial, brokers.back().port);
  std::erase_if(brokers, [&](const Broker& each) { return !run.wants(each.name); });
  const auto rabbitmq = std::ranges::count(brokers, rabbitmq_port, &Broker::port) > 0
                            ? start_rabbitmq(trial, rabbitmq_port, 2 * run.rounds)
                            : std::vector<std::unique_ptr<Process>>{};

  std::vector<Row> rows{{"Durable sends over AMQP, 1,000 in flight"},
                        {"Receives over AMQP, a credit of 1,000"},
                        {"Durable sends over AMQP, one at a time"}};
  for (Row& row : rows) {
    row.unit = "messages a second";
    for (const Broker& broker : brokers) row.figures.push_back({broker.name});
  }
  const std::int64_t many = run.scaled(100'000);
  const std::int64_t few = run.scaled(5'000);
  for (int round = 0; round < run.rounds; ++round) {
    for (std::size_t i = 0; i < brokers.size(); ++i) {
      const Broker& broker = brokers[i];
      // RabbitMQ may deliver again what was accepted just before a close, so each of its queues is used once.
      const auto queue = [&](int use) {
        return broker.address + (broker.port == rabbitmq_port ? std::to_string(2 * round + use) : "");
      };
      rows[0].figures[i].runs.push_back(rate(trial, client("send", broker.port, queue(0), many, "1000"), many));
      rows[1].figures[i].runs.push_back(rate(trial, client("receive", broker.port, queue(0), many), many));
      rows[2].figures[i].runs.push_back(rate(trial, client("send", broker.port, queue(1), few, "1"), few));
      rate(trial, client("receive", broker.port, queue(1), few), few);
    }
  }
  require(trial.sql.query("SELECT FROM dbq_store.message").rows() == 0, "tpmon kept messages that were accepted");
  for (Row& row : rows) run.report(std::move(row));
}

void idle_connections(Run& run) {
  const std::int64_t count = std::max(1, 1000 / run.shrink);
  Row row{fmt::format("The monitor's resident memory with {} idle connections", count), "MB"};
  for (const bool tls : {false, true}) {
    Trial trial(run.cluster);
    const int port = free_port();
    trial.run(
        "mkdir tls && openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=BENCH -keyout "
        "tls/tls.key -out tls/tls.crt");
    const auto monitor = start_tpmon(trial, port, tls ? "SSLCIPH(ANY_TLS13) SSLCAUTH(OPTIONAL)" : "");
    if (!tls) row.figures.push_back({"with none", {resident_mb(trial, *monitor)}});
    const auto clients =
        trial.spawn("ulimit -n 4096; " + client("idle", port, "-", count, tls ? "tls/tls.crt" : ""));
    require(clients->logs("connected"), "the clients did not connect: " + clients->err());
    row.figures.push_back({tls ? "over TLS" : "plain", {resident_mb(trial, *monitor)}});
  }
  run.report(std::move(row));
}

}  // namespace bench
