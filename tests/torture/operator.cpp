#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "clients.hpp"

namespace torture {
namespace {

// Any command may fail under a fault. None is needed for the result but those that open the queues again.
Finished run(Rig& rig, const std::string& command) {
  return rig.spawn(command)->wait();
}

void replay_one(Rig& rig, Dice& dice) {
  const Finished listed =
      run(rig, fmt::format("tpmon dead list --json --reason {}", dice.percent(70) ? "skipped" : "rollback_limit"));
  if (listed.status != 0) return;
  const auto letters = nlohmann::json::parse(listed.out);
  if (letters.empty()) return;
  const std::string id = dice.pick(letters)["id"].dump();
  const Finished shown = run(rig, "tpmon dead show --raw --id " + id);
  if (shown.status != 0) return;
  rig.replays.add(shown.out + "\n");
  run(rig, "tpmon dead replay --id " + id);
}

}  // namespace

void free_held_keys(Rig& rig) {
  const Finished listed = run(rig, "tpmon key list --json");
  if (listed.status != 0) return;
  for (const auto& held : nlohmann::json::parse(listed.out)) {
    const std::string key = "-q BY_HELD " + held["key"].get<std::string>();
    const bool is_poisoned = held["held_by"] == "rollback_limit" && held["messages"] > 0;
    if (is_poisoned) rig.skips.add("BY_HELD\n");
    run(rig, is_poisoned ? fmt::format("tpmon key skip {} -n {}", key, held["head_seq"].dump())
                         : "tpmon key release " + key);
  }
}

void tend_held_keys(Rig& rig, Dice dice) {
  for (; !rig.finishing; dice.pause(500)) free_held_keys(rig);
}

void operate(Rig& rig, Dice dice) {
  const std::string open_all =
      "for group in " + groups + "; do eedbqstart -d $group && eedbqinhibit -d $group -s off || exit; done";
  for (; !rig.finishing; dice.pause(400)) {
    const std::string queue = dice.pick(queues);
    switch (dice.below(7)) {
      case 0: run(rig, "eedbqstop --why torture -q " + queue); break;
      case 1:
        rig.skips.add(queue + "\n");
        run(rig, fmt::format("eedbqstop --why torture -q {0} && eedbqskip -q {0}", queue));
        break;
      case 2: run(rig, "eedbqinhibit -q " + queue); break;
      case 3:
        rig.define(1 + dice.below(100));
        run(rig, "tpmon apply");
        break;
      case 4: run(rig, "eedbqls; tpmon status; tpmon browse -n 3 -q " + queue); break;
      case 5: run(rig, fmt::format("tpmon key hold -q BY_HELD {}", dice.below(3))); break;
      default: replay_one(rig, dice);
    }
    dice.pause(400);
    while (run(rig, open_all).status != 0) dice.pause(200);
  }
}

}  // namespace torture
