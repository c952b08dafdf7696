#include "checker.hpp"

#include <algorithm>
#include <climits>
#include <fstream>
#include <set>
#include <sstream>

namespace torture {
namespace {

struct Put {
  std::string transaction;
  std::string target;
  std::string outcome;
  long long put_at = 0;
  long long acknowledged_at = 0;
  long place = 0;  // Rises within a transaction.
};

struct Effect {
  std::string token;
  std::string queue;
  int attempt = 0;
};

std::string action_of(const std::string& token) {
  return token.substr(token.find('/') + 1);
}

class Checker {
 public:
  explicit Checker(const History& history) {
    std::string token;
    std::istringstream puts(history.puts);
    for (Put put;
         puts >> token >> put.transaction >> put.target >> put.outcome >> put.put_at >> put.acknowledged_at;
         ++put.place) {
      puts_[token] = put;
      ++verdict_.counts["puts " + put.outcome];
    }
    for (std::istringstream replays(history.replays); replays >> token;) replayed_.insert(token);
    std::istringstream effects(history.effects);
    for (Effect effect; effects >> effect.token >> effect.queue >> effect.attempt;) {
      effects_.push_back(effect);
      ++ends_[effect.token];
    }
    verdict_.counts["effects"] = std::ssize(effects_);
    verdict_.counts["replayed"] = std::ssize(replayed_);
    expect_relays();
    check_dead(history.dead, history.skips);
    check_stops(history.stops, history.crashes);
    if (std::stol(history.overlaps) > 0)
      report("overlap",
             std::to_string(std::stol(history.overlaps)) + " services ran beside another on their queue");
    check_once();
    check_routes();
    check_order();
    check_charges();
  }

  [[nodiscard]] const Verdict& verdict() const { return verdict_; }

 private:
  void report(const std::string& kind, const std::string& text) { verdict_.violations[kind].push_back(text); }

  // One queue's relays commit one after another, so they are ordered like the messages of one transaction.
  void expect_relays() {
    long place = 0;
    for (const Effect& effect : effects_) {
      if (action_of(effect.token) != "relay") continue;
      puts_[effect.token + "ed"] = {"relays of " + effect.queue, "RELAY", "committed", 0, LLONG_MAX, ++place};
    }
  }

  void check_dead(const std::string& dead, const std::string& skips) {
    std::map<std::string, int> skips_left;
    std::string queue;
    for (std::istringstream lines(skips); lines >> queue;) ++skips_left[queue];
    std::istringstream lines(dead);
    for (std::string token, reason; lines >> token >> queue >> reason;) {
      ++ends_[token];
      ++verdict_.counts["dead letters"];
      const std::string action = action_of(token);
      const bool earned = (reason == "skipped" && skips_left[queue]-- > 0) ||
                          (reason == "rejected" && action == "reject") ||
                          (reason == "rollback_limit" && action == "poison");
      if (!earned) report("charged", token.append(" is a dead letter: ").append(reason));
    }
  }

  void check_stops(const std::string& stops, const std::string& crashes) {
    std::istringstream lines(stops);
    for (std::string line; std::getline(lines, line);) {
      const std::string message = line.substr(0, line.find(':'));
      const bool crash = line.find("SIGABRT") != std::string::npos &&
                         crashes.find(message.substr(0, message.find(' ')) + message.substr(message.rfind(' ')) +
                                      "\n") != std::string::npos;
      if (!crash && !line.ends_with(" torture")) report("charged", "a queue stopped: " + line);
      ++verdict_.counts[crash ? "stops after a crash" : "stops by the operator"];
    }
  }

  void check_once() {
    for (const auto& [token, count] : ends_) {
      const auto put = puts_.find(token);
      if (put == puts_.end() || put->second.outcome == "rolled_back")
        report("phantom", token + " was never committed");
      if (count > 1) report("doubled", token + " took effect " + std::to_string(count) + " times");
    }
    std::map<std::string, bool> arrived;
    for (const auto& [token, put] : puts_) {
      const bool ended = ends_.contains(token);
      if (put.outcome == "committed" && !ended) report("dropped", token + " has no effect and no dead letter");
      if (put.outcome == "unknown" && arrived.try_emplace(put.transaction, ended).first->second != ended) {
        report("dropped", "only part of transaction " + put.transaction + " took effect");
      }
    }
  }

  // A key's messages share one queue, so the order of each queue is also that of each key.
  void check_routes() {
    std::map<std::string, std::string> queue_of_key;
    for (const Effect& effect : effects_) {
      const auto put = puts_.find(effect.token);
      if (put == puts_.end()) continue;
      const std::string& target = put->second.target;
      const std::string& queue =
          target.starts_with("key=") ? queue_of_key.try_emplace(target, effect.queue).first->second : target;
      if (effect.queue != queue)
        report("misrouted", effect.token + " ran on " + effect.queue + ", and not on " + queue);
    }
  }

  // A message is late if one that was put after its commit, or after it in its transaction, has already run.
  void check_order() {
    std::map<std::string, std::pair<long long, std::string>> latest_put;
    std::map<std::pair<std::string, std::string>, std::pair<long, std::string>> latest_of_transaction;
    for (const Effect& effect : effects_) {
      const auto found = puts_.find(effect.token);
      if (found == puts_.end()) continue;
      const Put& put = found->second;
      auto& latest = latest_put[effect.queue];
      auto& sibling = latest_of_transaction[{effect.queue, put.transaction}];
      const bool joins_the_tail = replayed_.contains(effect.token) || action_of(effect.token) == "delayed";
      if (!joins_the_tail) {
        const std::string late = effect.token + " ran on " + effect.queue + " after ";
        if (put.outcome == "committed" && put.acknowledged_at < latest.first)
          report("out of order", late + latest.second);
        if (put.place < sibling.first) report("out of order", late + sibling.second);
        sibling = std::max(sibling, {put.place, effect.token});
      }
      latest = std::max(latest, {put.put_at, effect.token});
    }
  }

  // No fault may count as an attempt. A stop and start clears the count, so `fail` still needs its third.
  void check_charges() {
    for (const Effect& effect : effects_) {
      const std::string action = action_of(effect.token);
      if (action == "reject" || action == "poison")
        report("phantom", effect.token + " rolled back, and has an effect");
      if (effect.attempt != (action == "fail" ? 3 : 1))
        report("charged", effect.token + " ran as attempt " + std::to_string(effect.attempt));
    }
  }

  std::map<std::string, Put> puts_;
  std::set<std::string> replayed_;
  std::vector<Effect> effects_;
  std::map<std::string, int> ends_;  // Effects and dead letters.
  Verdict verdict_;
};

}  // namespace

History History::read(const std::filesystem::path& directory) {
  const auto text = [&](const char* name) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(directory / name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  return {text("puts"),  text("replays"),  text("effects"), text("dead"),
          text("stops"), text("overlaps"), text("skips"),   text("crashes")};
}

Verdict check(const History& history) {
  return Checker(history).verdict();
}

}  // namespace torture
