// What it costs to publish to 1, 4 and 16 subscribers, through queues and by multicast.

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "run.hpp"

namespace bench {
namespace {

// The publisher has a port of its own, and sends every NORM packet but the NACKs.
constexpr const char* counters = R"(flush ruleset
table ip bench {
  counter publisher {}
  counter everyone {}
  chain out {
    type filter hook output priority 0;
    counter name everyone
    tcp dport 1415 counter name publisher
    udp dport 1717 @th,64,8 != 0x14 counter name publisher
  }
})";

constexpr const char* objects = R"(DEFINE CHANNEL(C) CHLTYPE(SVRCONN) MCAUSER(BENCH)
SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(BENCH) AUTHADD(CONNECT)
SET AUTHREC OBJTYPE(TOPIC) PROFILE(**) PRINCIPAL(BENCH) AUTHADD(PUB,SUB)
DEFINE LISTENER(SUBSCRIBERS) TRPTYPE(TCP) PORT(1414) CONTROL(QMGR)
DEFINE LISTENER(PUBLISHER) TRPTYPE(TCP) PORT(1415) CONTROL(QMGR)
DEFINE COMMINFO(MC) GRPADDR('239.1.1.1') PORT(1717) MSGHIST(10000)
DEFINE TOPIC(M) TOPICSTR('multicast') COMMINFO(MC) MCAST(ENABLED)
)";

// In the order of the rows.
std::vector<double> fan_out(Run& run, const std::string& topic, int subscribers, std::int64_t messages) {
  Trial trial(run.cluster);
  trial.write("tpmon.yaml", "name: BENCH\n");
  trial.write("objects", objects);
  trial.write("counters", counters);
  std::string lines;
  for (std::int64_t i = 1; i <= messages; ++i) lines += message(i) + '\n';
  trial.write("lines", lines);
  trial.run("tpmon apply && tpmon runmqsc <objects");
  const auto monitor = trial.spawn("exec tpmon run");
  require(monitor->logs("TPM00001-I"), "the monitor did not start: " + monitor->err());
  std::vector<std::unique_ptr<Process>> listeners;
  for (int i = 0; i < subscribers; ++i) {
    listeners.push_back(
        trial.spawn(fmt::format("exec tpmon sub {} -n {} --url amqp://127.0.0.1:1414/C", topic, messages)));
    require(listeners.back()->logs("Subscribed"), "a subscriber did not start: " + listeners.back()->err());
  }
  trial.checkpoint();
  trial.run("nft -f counters");

  const auto started = Clock::now();
  const auto publisher = trial.spawn(fmt::format(
      "TIMEFORMAT='%U %S'; {{ time tpmon pub {} lines --url amqp://127.0.0.1:1415/C >&2; }} 2>&1 | tail -n 1",
      topic));
  for (const auto& listener : listeners)
    require(finish(*listener) == lines, "a subscriber did not get each message once, in order");
  const double seconds = seconds_since(started);
  double user = 0;
  double system = 0;
  std::istringstream(finish(*publisher)) >> user >> system;
  const auto each = [&](double total) { return total / static_cast<double>(messages); };
  const auto bytes = [&](const std::string& counter) {
    const std::string listed = trial.run("nft list counter ip bench " + counter);
    return each(std::stod(listed.substr(listed.find("bytes") + 5)));
  };
  return {bytes("publisher"), each(1e6 * (user + system)), bytes("everyone"), 1 / each(seconds)};
}

}  // namespace

void topics(Run& run) {
  if (std::getenv("TPMON_TEST_ISOLATED") == nullptr) {
    Process inside(fmt::format("exec '{}/tests/support/isolated' '{}' --rounds {} --shrink {} topics", SOURCE_DIR,
                               std::filesystem::read_symlink("/proc/self/exe").string(), run.rounds, run.shrink),
                   run.cluster.directory, "");
    const std::string report = finish(inside);
    return fmt::print("{}", report.substr(report.find('\n') + 1));
  }
  for (const std::string topic : {"queues", "multicast"}) {
    std::vector<Row> rows{{"The publisher's bytes sent, by " + topic, "bytes a message"},
                          {"Its processor time", "microseconds a message"},
                          {"All bytes on the network", "bytes a message"},
                          {"Until every subscriber has all", "messages/s"}};
    for (const int subscribers : {1, 4, 16}) {
      for (Row& row : rows) row.figures.push_back({fmt::format("subscribers: {}", subscribers)});
      for (int round = 0; round < run.rounds; ++round) {
        const std::vector<double> figures = fan_out(run, topic, subscribers, run.scaled(20'000));
        for (std::size_t i = 0; i < rows.size(); ++i) rows[i].figures.back().runs.push_back(figures[i]);
      }
    }
    for (Row& row : rows) run.report(std::move(row));
  }
}

}  // namespace bench
