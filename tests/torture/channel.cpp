#include "channel.hpp"

#include <fmt/core.h>

#include "host.hpp"
#include "relay.hpp"

namespace torture {
namespace {

constexpr const char* gates = R"(
CREATE CONSTRAINT TRIGGER doubt AFTER INSERT ON dbq_store.shipment INITIALLY DEFERRED
  FOR EACH ROW WHEN (NEW.pending IS NOT NULL) EXECUTE FUNCTION gate(1);
CREATE CONSTRAINT TRIGGER receipt AFTER INSERT ON dbq_store.receipt INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(2);
CREATE CONSTRAINT TRIGGER removal AFTER INSERT ON dbq_store.shipment INITIALLY DEFERRED
  FOR EACH ROW WHEN (NEW.pending IS NULL) EXECUTE FUNCTION gate(3))";

// A queue manager with a server of its own.
struct Site : Host {
  Site(const std::filesystem::path& parent, const std::string& name, const std::string& yaml,
       const std::string& mqsc)
      : Host(parent / name) {
    ask("CREATE FUNCTION serve(body text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES (body)'");
    std::ofstream(directory / "tpmon.yaml") << "name: " << name << "\n" << yaml;
    std::ofstream(directory / "setup.mqsc") << mqsc;
    run("tpmon apply && tpmon runmqsc <setup.mqsc");
    ask(gates);
    monitor = start_monitor();
  }

  void kill() {
    monitor->signal(SIGKILL);
    monitor->wait();
    monitor = start_monitor();
  }

  std::unique_ptr<Process> monitor;
};

// Numbers its messages from 1. A put with an unknown outcome is repeated under the same dedup ids.
void write(const Site& site, Dice dice, const std::string& name, const std::stop_token& stop, int& count) {
  while (!stop.stop_requested()) {
    const int last = count + 1 + dice.below(12);
    const bool undone = dice.percent(10);
    site.ask(fmt::format(
        "BEGIN; SELECT dbq.put('FAR', '{0} ' || n, dedup => '{0} ' || n) FROM generate_series({1}, {2}) n;"
        " SELECT pg_sleep({3} / 1000.0); {4}",
        name, count + 1, last, dice.below(20), undone ? "ROLLBACK" : "COMMIT"));
    if (!undone) count = last;
    dice.pause(20);
  }
}

class Sites {
 public:
  Sites(unsigned seed, const std::filesystem::path& directory)
      : dice_(seed, 7),
        receiver(directory, "FAR", "groups: {G: {queues: {Q: {capacity: 25}}, service: {sql: serve, batch: 8}}}",
                 fmt::format("DEFINE CHANNEL(C) CHLTYPE(RCVR) MCAUSER(PEER) MRRTY(999999999) MRTMR(1)\n"
                             "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(PEER) AUTHADD(CONNECT)\n"
                             "SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL(PEER) AUTHADD(PUT)\n"
                             "DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR)",
                             port_)),
        sender(
            directory, "NEAR", "",
            fmt::format(
                "DEFINE QLOCAL(X) USAGE(XMITQ) MAXDEPTH(999999999)\nDEFINE QREMOTE(FAR) RNAME(Q) RQMNAME(FAR) "
                "XMITQ(X)\n"
                "DEFINE CHANNEL(C) CHLTYPE(SDR) XMITQ(X) CONNAME('127.0.0.1({})') SHORTTMR(0) SHORTRTY(999999999)\n"
                "START CHANNEL(C)",
                relay_.port())) {}

  void strike_all(Journal& log) {
    using Action = std::pair<const char*, std::function<void()>>;
    const std::vector<Action> steps{
        {"before the doubt commits", [&] { gate_ = sender.shut_gate(1); }},
        {"before the batch is sent", [&] { hold(Relay::to_receiver, 0); }},
        {"in the middle of the batch", [&] { hold(Relay::to_receiver, 100 + dice_.below(200)); }},
        {"before the receiver commits", [&] { gate_ = receiver.shut_gate(2); }},
        {"before the answer arrives", [&] { hold(Relay::to_sender, 0); }},
        {"before the removal commits", [&] { gate_ = sender.shut_gate(3); }},
        {"at any moment", [&] { dice_.pause(50); }}};
    const std::vector<Action> faults{{"link cut", [&] { relay_.cut(); }},
                                     {"link cut, its bytes arriving late", [&] { relay_.strand(); }},
                                     {"sender killed", [&] { sender.kill(); }},
                                     {"receiver killed", [&] { receiver.kill(); }},
                                     {"sender's database crashed", [&] { sender.crash(); }},
                                     {"receiver's database crashed", [&] { receiver.crash(); }}};
    await_progress();
    for (const auto& [step, reach] : steps) {
      for (const auto& [fault, strike] : faults) {
        log.add(fmt::format("{} {} {}\n", std::time(nullptr), fault, step));
        reach();
        strike();
        ++strikes;
        gate_.reset();
        relay_.hold(Relay::neither);
        await_progress();
        relay_.deliver_late();
      }
    }
  }

 private:
  void hold(Relay::Direction direction, std::size_t allowance) {
    relay_.hold(direction, allowance);
    Rig::await("bytes on the link", [&] { return relay_.holds_any(); });
  }

  void await_progress() {
    const std::string sent = "SELECT coalesce(max(batches), 0) FROM dbq_store.shipment";
    const long before = std::stol(sender.ask(sent));
    Rig::await("the channel to send", [&] { return std::stol(sender.ask(sent)) >= before + 3; });
  }

  Dice dice_;
  const int port_ = listen_on_loopback().second;
  Relay relay_{port_};
  std::unique_ptr<Session> gate_;

 public:
  Site receiver;
  Site sender;
  int strikes = 0;
};

}  // namespace

bool torture_channel(unsigned seed, int rounds, bool broken, const std::filesystem::path& directory) {
  Sites sites(seed, directory);
  if (broken) sites.receiver.ask(read_file(SOURCE_DIR "/tests/torture/broken/receipt.sql"));
  std::map<std::string, int> written{{"a", 0}, {"b", 0}, {"c", 0}};
  Journal log(directory / "channel-faults");
  try {
    std::vector<std::jthread> writers;
    writers.reserve(written.size());
    for (auto& each : written) {
      writers.emplace_back([&, dice = Dice(seed, each.first[0])](const std::stop_token& stop) {
        write(sites.sender, dice, each.first, stop, each.second);
      });
    }
    for (int round = 0; round < rounds; ++round) sites.strike_all(log);
    writers.clear();
    for (const Site* site : {&sites.sender, &sites.receiver})
      Rig::await("the queues to drain", [&] { return site->ask("SELECT count(*) FROM dbq_store.message") == "0"; });
  } catch (const std::runtime_error& error) {
    fmt::print("VIOLATED progress: {}\n{}\n", error.what(),
               sites.sender.ask("SELECT status, reason FROM dbq_store.sender_state"));
    return false;
  }
  const bool sound = sites.receiver.has_served("channel", written);
  if (sound) {
    fmt::print("{} messages crossed the channel once and in order, through {} faults.\n",
               written["a"] + written["b"] + written["c"], sites.strikes);
  }
  return sound;
}

}  // namespace torture
