// Runs the workload under random faults, then has the checker judge it. docs/guarantees.md has the method.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/options.hpp"
#include "channel.hpp"
#include "checker.hpp"
#include "clients.hpp"
#include "faults.hpp"
#include "forwarding.hpp"

namespace torture {
namespace {

using Clock = std::chrono::steady_clock;

const std::vector<tpmon::Option> options{
    {"--seed", "N", "fixes the choices, though not their timing; default a random one"},
    {"--minutes", "M", "go on for this long"},
    {"--faults", "N", "go on for this many faults; with neither, each kind strikes once"},
    {"--only", "PART", "torture only queues, a channel, or forwarding with chained commits and restores"},
    {"--rounds", "N", "strike the channel and forwarding this often with each fault at each step; default 1"},
    {"--break", "PART",
     "first break gaps, lock, transaction, parking, fencing, receipt or forwarding, to see it reported"},
    {"--help", "", "show this"},
};

// The fault that shows each broken part up.
const std::map<std::string, std::string> exposed_by{{"gaps", "connections reset"},
                                                    {"lock", "owners swapped"},
                                                    {"transaction", "service cut before COMMIT"},
                                                    {"parking", "connections reset"},
                                                    {"fencing", "owners swapped"}};

struct Plan {
  unsigned seed = 0;
  std::chrono::minutes duration{0};
  std::size_t faults = 0;
  std::optional<std::string> broken;
};

class Run {
 public:
  Run(const Plan& plan, const std::filesystem::path& directory)
      : plan_(plan), rig_(directory), dice_(plan.seed, 0) {
    rig_.sound = !plan.broken;
    if (plan.broken) rig_.ask(read_file(SOURCE_DIR "/tests/torture/broken/" + *plan.broken + ".sql"));
  }

  void run() {
    for (const int monitor : {0, 1}) rig_.start_monitor(monitor);
    std::vector<std::jthread> clients;
    for (unsigned i = 1; i <= 4; ++i)
      clients.emplace_back(write_transactions, std::ref(rig_), Dice(plan_.seed, i), fmt::format("w{}", i),
                           i % 2 == 0);
    clients.emplace_back(load_files, std::ref(rig_), Dice(plan_.seed, 5));
    clients.emplace_back(operate, std::ref(rig_), Dice(plan_.seed, 6));
    clients.emplace_back(tend_held_keys, std::ref(rig_), Dice(plan_.seed, 7));
    try {
      strike_all();
      rig_.finishing = true;
      clients.clear();
      drain();
    } catch (const std::exception& error) {
      // The clients may never return. The servers and monitors end with this process.
      fmt::print("VIOLATED progress: {}\n{}\nThe logs are in {}\n", error.what(),
                 rig_.spawn("timeout 20 eedbqls")->wait().out, rig_.directory.string());
      std::fflush(stdout);
      std::_Exit(1);
    }
    write_tables();
    for (const auto& [name, count] : struck_) fmt::print("{:>8}  {}\n", count, name);
  }

 private:
  // The first deck has each kind once, and later ones have them by weight.
  std::vector<const Fault*> shuffled_deck() {
    std::vector<const Fault*> deck;
    for (const Fault& fault : all_faults()) {
      if (plan_.broken && exposed_by.at(*plan_.broken) != fault.name) continue;
      deck.insert(deck.end(), struck_.empty() ? 1 : fault.weight, &fault);
    }
    std::ranges::shuffle(deck, dice_.engine);
    return deck;
  }

  // A swap of owners shows an overlap only if the old owner's service is still running, which is a matter of
  // chance.
  bool awaits_overlap(std::size_t strikes) {
    return plan_.broken && exposed_by.at(*plan_.broken) == "owners swapped" && strikes < 10 * plan_.faults &&
           rig_.ask("SELECT is_called FROM overlap") == "f";
  }

  void strike_all() {
    Journal log(rig_.directory / "faults");
    await_recovery(rig_);
    const auto started = Clock::now();
    std::vector<const Fault*> deck;
    std::size_t count = 0;
    for (; count < plan_.faults || Clock::now() - started < plan_.duration || awaits_overlap(count); ++count) {
      if (deck.empty()) deck = shuffled_deck();
      const Fault& fault = *deck.back();
      deck.pop_back();
      const int monitor = dice_.below(2);
      log.add(fmt::format("{} {}, monitor {}\n", std::time(nullptr), fault.name, monitor));
      Dice own(plan_.seed, dice_.below(INT32_MAX));
      fault.strike(rig_, own, monitor);
      ++struck_[fault.name];
      await_recovery(rig_);
      if (count % 100 == 99) fmt::print(stderr, "{} faults\n", count + 1);
    }
    fmt::print("{} faults in {} s\n", count,
               std::chrono::round<std::chrono::seconds>(Clock::now() - started).count());
  }

  // Only a broken tpmon needs the restart, which gives each queue a reader with no memory.
  void drain() {
    Rig::await("the queues to drain", [&] {
      if (plan_.broken) rig_.proxy_to_primary(dice_.pick(rig_.monitor_routes)).reset();
      if (plan_.broken) dice_.pause(2000);
      rig_.spawn("for group in " + groups + "; do eedbqstart -d $group; done")->wait();
      free_held_keys(rig_);
      return rig_.ask(
                 "SELECT (SELECT count(*) FROM dbq_store.message) + (SELECT count(*) FROM dbq_store.delayed)") ==
             "0";
    });
    const std::string depth = rig_.ask("SELECT sum(abs(depth)) FROM dbq.queues");
    if (depth != "0" && !plan_.broken) throw std::runtime_error("the empty queues show a depth of " + depth);
  }

  void write_tables() {
    const auto write = [&](const char* name, const std::string& line, const std::string& rest) {
      std::ofstream(rig_.directory / name) << rig_.ask(fmt::format(
          "SELECT string_agg(line, E'\\n') FROM (SELECT concat_ws(' ', {}) AS line FROM {}) l", line, rest));
    };
    write("effects", "token, queue, attempt", "effect ORDER BY n");
    write("dead", "convert_from(body, 'UTF8'), queue, reason", "dbq_store.dead_letter");
    fmt::print("{:>8}  keys held\n", rig_.ask("SELECT count(*) FROM dbq.audit WHERE action LIKE 'hold key %'"));
    write("stops", "queue, why", "dbq.audit WHERE action = 'stop'");
    write("overlaps", "CASE WHEN is_called THEN last_value ELSE 0 END", "overlap");
  }

  const Plan& plan_;
  Rig rig_;
  Dice dice_;
  std::map<std::string, int> struck_;
};

bool judge(const std::filesystem::path& directory) {
  const Verdict verdict = check(History::read(directory));
  for (const auto& [name, count] : verdict.counts) fmt::print("{:>8}  {}\n", count, name);
  for (const auto& [kind, cases] : verdict.violations)
    fmt::print("VIOLATED {}: {} cases, such as: {}\n", kind, cases.size(), cases.front());
  if (verdict.violations.empty()) fmt::print("Nothing was lost, doubled, reordered or wrongly charged.\n");
  return verdict.violations.empty();
}

int run(const std::vector<std::string>& words) {
  const tpmon::Arguments arguments(options, words);
  if (arguments.has("--help") || !arguments.operands().empty()) {
    fmt::print("Usage: scripts/torture [OPTION]...\n");
    for (const auto& option : options) fmt::print("  {:<16}{}\n", option.flag + " " + option.value, option.help);
    return arguments.has("--help") ? 0 : 2;
  }
  Plan plan{
      static_cast<unsigned>(arguments.integer("--seed", 0, UINT32_MAX).value_or(std::random_device()())),
      std::chrono::minutes(arguments.integer("--minutes", 1, 10'000).value_or(0)), 0,
      arguments.choice("--break", {"gaps", "lock", "transaction", "parking", "fencing", "receipt", "forwarding"})};
  plan.faults = arguments.integer("--faults", 1).value_or(arguments.has("--minutes") ? 1 : all_faults().size());
  fmt::print("Seed {}\n", plan.seed);

  const auto directory = make_temporary_directory();
  auto only = arguments.choice("--only", {"queues", "channel", "forwarding"});
  if (plan.broken)
    only = exposed_by.contains(*plan.broken) ? "queues" : plan.broken == "receipt" ? "channel" : "forwarding";
  const auto is_wanted = [&](const char* part) { return only.value_or(part) == part; };
  const auto rounds = static_cast<int>(arguments.integer("--rounds", 1, 10'000).value_or(1));
  bool sound = true;
  if (is_wanted("queues")) {
    Run(plan, directory).run();
    sound = judge(directory);
  }
  if (is_wanted("channel")) sound = torture_channel(plan.seed, rounds, plan.broken.has_value(), directory) && sound;
  if (is_wanted("forwarding"))
    sound = torture_forwarding(plan.seed, rounds, plan.broken.has_value(), directory) && sound;
  sound = sound && !testing::UnitTest::GetInstance()->Failed();
  if (sound || plan.broken) {
    std::filesystem::remove_all(directory);
  } else {
    fmt::print("The logs are in {}\n", directory.string());
  }
  return sound ? 0 : 1;
}

}  // namespace
}  // namespace torture

int main(int argc, char** argv) {
  try {
    return torture::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "torture: {}\n", error.what());
    return 2;
  }
}
