#include "forwarding.hpp"

#include <fmt/core.h>

#include "host.hpp"

namespace torture {
namespace {

constexpr std::array writer_names{"a", "b", "c"};

// A writer counts in the transaction of its put, so it needs no dedup ids, which would hide a message sent twice.
constexpr const char* source_tables = R"(
CREATE TABLE written AS SELECT unnest('{a,b,c}'::text[]) AS name, 0 AS last;
CREATE CONSTRAINT TRIGGER removal AFTER INSERT ON dbq_store.forwarding INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(1))";

// `sequel` is what the service does after its chained commit. It shares the effects' sequence.
constexpr const char* home_tables = R"(
CREATE TABLE sequel (LIKE effect INCLUDING DEFAULTS);
CREATE CONSTRAINT TRIGGER receipt AFTER INSERT ON dbq_store.receipt INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(2);
CREATE CONSTRAINT TRIGGER chained AFTER INSERT ON effect INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(3);
CREATE CONSTRAINT TRIGGER last AFTER INSERT ON sequel INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(4))";

void write(const Host& source, Dice dice, const char* name, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    source.ask(
        fmt::format("BEGIN; UPDATE written SET last = last + {1} WHERE name = '{0}';"
                    " SELECT dbq.put('Q', name || ' ' || n) FROM written, generate_series(last - {1} + 1, last) n "
                    "WHERE name = '{0}';"
                    " SELECT pg_sleep({2} / 1000.0); {3}",
                    name, 1 + dice.below(4), dice.below(20), dice.percent(10) ? "ROLLBACK" : "COMMIT"));
    dice.pause(100);
  }
}

class Forwarding {
 public:
  Forwarding(unsigned seed, const std::filesystem::path& directory)
      : source(directory / "source"),
        home(directory / "home"),
        dice_(seed, 8),
        log_(directory / "forwarding-faults") {
    std::ofstream(source.directory / "tpmon.yaml") << fmt::format(
        "resource_managers: [{{name: HOME, database: '{}'}}]\n"
        "groups: {{G: {{resource_manager: HOME, queues: [Q], service: {{module: '{}', entry: chain, batch: 8}}}}}}",
        home.database, TORTURE_SERVICE);
    source.run("tpmon apply");
    source.ask(source_tables);
    home.ask(home_tables);
  }

  void start() {
    for (const char* name : writer_names) {
      writers_.emplace_back([this, name, dice = Dice(dice_.below(1000), 0)](const std::stop_token& stop) {
        write(source, dice, name, stop);
      });
    }
    start_monitors();
  }

  void strike_all() {
    using Action = std::pair<const char*, std::function<void()>>;
    const std::vector<Action> steps{{"before the home commits", [&] { gate_ = home.shut_gate(2); }},
                                    {"before the removal commits", [&] { gate_ = source.shut_gate(1); }},
                                    {"before the chained commit", [&] { gate_ = home.shut_gate(3); }},
                                    {"after the chained commit", [&] { gate_ = home.shut_gate(4); }},
                                    {"at any moment", [&] { dice_.pause(50); }}};
    const std::vector<Action> actions{{"monitors killed", [&] { kill_monitors(), start_monitors(); }},
                                      {"sessions terminated", [&] { terminate_sessions(); }},
                                      {"source crashed", [&] { source.crash(); }},
                                      {"home crashed", [&] { home.crash(); }}};
    await_progress();
    for (const auto& [step, reach] : steps) {
      for (const auto& [fault, strike] : actions) {
        log_.add(fmt::format("{} {} {}\n", std::time(nullptr), fault, step));
        reach();
        strike();
        ++strikes;
        gate_.reset();
        await_progress();
      }
    }
  }

  // The backup holds messages that arrive afterwards, and the new ones draw numbers that have been used.
  void restore_source() {
    log_.add(fmt::format("{} source restored\n", std::time(nullptr)));
    gate_ = home.shut_gate(2);
    source.back_up();
    gate_.reset();
    await_progress();
    const auto counts = finish();
    source.restore();
    go_on_from(counts);
    resolve("may have arrived already", "skip");
  }

  // The writers put again what the home has lost, and tpmon must say how much that is.
  void restore_home() {
    log_.add(fmt::format("{} home restored\n", std::time(nullptr)));
    home.back_up();
    await_progress();
    auto counts = finish();
    home.restore();
    int lost = 0;
    for (auto& [name, count] : counts) {
      const int kept =
          std::stoi(home.ask(fmt::format("SELECT count(*) FROM (SELECT body FROM effect UNION ALL SELECT "
                                         "convert_from(body, 'UTF8') FROM dbq_store.message) m"
                                         " WHERE body LIKE '{} %'",
                                         name)));
      lost += std::exchange(count, kept) - kept;
    }
    go_on_from(counts);
    resolve(fmt::format("lacks the last {} messages", lost), "send");
  }

  // Returns each writer's count, once all has been served and the monitors are gone.
  std::map<std::string, int> finish() {
    writers_.clear();
    for (const Host* host : {&source, &home})
      Rig::await("the queues to drain", [&] { return host->ask("SELECT count(*) FROM dbq_store.message") == "0"; });
    kill_monitors();
    std::map<std::string, int> counts;
    for (const char* name : writer_names)
      counts[name] = std::stoi(source.ask(fmt::format("SELECT last FROM written WHERE name = '{}'", name)));
    return counts;
  }

  // A fault may lose a sequel, but none may come twice or after another message's effect.
  [[nodiscard]] bool sequels_are_sound() const {
    const std::string misplaced = home.ask(
        "SELECT min(body) FROM (SELECT body, late, lag(body) OVER w AS before, lag(late) OVER w AS late_before FROM"
        " (SELECT *, false AS late FROM effect UNION ALL SELECT *, true FROM sequel) rows WINDOW w AS (ORDER BY "
        "n)) pairs"
        " WHERE late AND (before, late_before) IS DISTINCT FROM (body, false)");
    if (!misplaced.empty())
      fmt::print("VIOLATED chained commit: the work after {} is out of its place\n", misplaced);
    return misplaced.empty();
  }

  Host source;
  Host home;
  int strikes = 0;

 private:
  void start_monitors() {
    for (auto& monitor : monitors_) monitor = source.start_monitor();
  }
  void kill_monitors() {
    for (const auto& monitor : monitors_) monitor->signal(SIGKILL);
    for (const auto& monitor : monitors_) monitor->wait();
  }
  void terminate_sessions() const {
    for (const Host* host : {&source, &home})
      host->ask("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE '%service%'");
  }

  void go_on_from(const std::map<std::string, int>& counts) {
    for (const auto& [name, count] : counts)
      source.ask(fmt::format("UPDATE written SET last = {} WHERE name = '{}'", count, name));
    start();
  }

  void resolve(const std::string& cause, const std::string& action) {
    Rig::await("forwarding to say: " + cause, [&] {
      return source.ask("SELECT blocked_reason FROM dbq.queues").find(cause) != std::string::npos;
    });
    source.run("tpmon resolve -q Q --action " + action);
    await_progress();
  }

  void await_progress() const {
    for (const auto& [host, query] :
         {std::pair(&source, "SELECT coalesce(max(number), 0) FROM dbq_store.forwarding"),
          std::pair(&home, "SELECT count(*) FROM sequel")}) {
      const auto count = [host = host, query = query] { return std::stol(host->ask(query)); };
      const long before = count();
      Rig::await("messages to move", [&] { return count() >= before + 3; });
    }
  }

  Dice dice_;
  Journal log_;
  std::unique_ptr<Session> gate_;
  std::array<std::unique_ptr<Process>, 2> monitors_;
  std::vector<std::jthread> writers_;
};

}  // namespace

bool torture_forwarding(unsigned seed, int rounds, bool broken, const std::filesystem::path& directory) {
  Forwarding forwarding(seed, directory);
  if (broken) forwarding.home.ask(read_file(SOURCE_DIR "/tests/torture/broken/forwarding.sql"));
  std::map<std::string, int> written;
  try {
    forwarding.start();
    for (int round = 0; round < rounds; ++round) {
      forwarding.strike_all();
      if (broken) break;
      forwarding.restore_source();
      forwarding.restore_home();
    }
    written = forwarding.finish();
  } catch (const std::runtime_error& error) {
    fmt::print("VIOLATED progress: {}\n", error.what());
    for (const Host* host : {&forwarding.source, &forwarding.home})
      fmt::print("{}\n", host->ask("SELECT stop_reason, blocked_reason FROM dbq.queues WHERE queue = 'Q'"));
    return false;
  }
  if (!forwarding.home.has_served("forwarding", written) || !forwarding.sequels_are_sound()) return false;
  fmt::print("{} messages were forwarded and served once and in order, through {} faults and {} restores.\n",
             written["a"] + written["b"] + written["c"], forwarding.strikes, 2 * rounds);
  return true;
}

}  // namespace torture
