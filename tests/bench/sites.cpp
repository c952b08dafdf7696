// A channel between two queue managers, beside the same work on one.

#include <fmt/core.h>

#include "run.hpp"
#include "tests/support/proxy.hpp"

namespace bench {
namespace {

// From the start of the put at one site until the service at the other has had every message.
double cross(Run& run, std::int64_t messages, int batch_size) {
  Trial near(run.cluster);
  Trial far(run.cluster);
  const int port = tpmon::test::listen_on_loopback().second;
  const auto service = tpmon_entrant.make(far, {.batch = 1000});
  far.write("setup.mqsc", fmt::format(R"(DEFINE CHANNEL(TO.FAR) CHLTYPE(RCVR) MCAUSER('near') BATCHSZ(9999)
SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('near') AUTHADD(CONNECT)
SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL('near') AUTHADD(PUT)
DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR)
)",
                                      port));
  far.run("tpmon runmqsc <setup.mqsc");
  service->start();

  near.write("tpmon.yaml", "name: NEAR\n");
  near.write("setup.mqsc", fmt::format(R"(DEFINE QLOCAL(BENCH) USAGE(XMITQ) MAXDEPTH(999999999)
DEFINE QREMOTE(R) RNAME('{}') RQMNAME(BENCH)
DEFINE CHANNEL(TO.FAR) CHLTYPE(SDR) XMITQ(BENCH) CONNAME('127.0.0.1({})') BATCHSZ({}) SHORTTMR(1)
START CHANNEL(TO.FAR)
)",
                                       far.sql.query(R"(SELECT queue FROM dbq.queues WHERE "group" = 'Q')").text(),
                                       port, batch_size));
  near.run("tpmon apply && tpmon runmqsc <setup.mqsc");
  const auto monitor = near.spawn("exec tpmon run");
  require(monitor->logs("TPM00050-I"), "the channel did not start: " + monitor->err());

  std::ofstream file(near.directory / "lines");
  for (std::int64_t i = 1; i <= messages; ++i) file << message(i) << '\n';
  file.close();
  near.checkpoint();
  const double seconds = seconds_for([&] {
    near.run("tpmon put -q R lines");
    await([&] { return far.tally.count >= messages; });
  });
  await([&] { return near.sql.query("SELECT sum(depth) FROM dbq.queues").integer() == 0; });
  service->stop();
  far.check_tally(messages, sum_to(messages));
  return static_cast<double>(messages) / seconds;
}

}  // namespace

void two_sites(Run& run) {
  const std::int64_t messages = run.scaled(400'000);
  run.compare("Bulk put and drain, across a channel", "messages/s",
              {{"tpmon, one queue manager",
                [&] {
                  const Seconds seconds = load_and_drain(run, tpmon_entrant, {.batch = 1000}, messages);
                  return static_cast<double>(messages) / (seconds.put + seconds.drain);
                }},
               {"tpmon, BATCHSZ(5000)", [&] { return cross(run, messages, 5000); }},
               {"tpmon, BATCHSZ(50)", [&] { return cross(run, messages / 4, 50); }}});
}

}  // namespace bench
