#include "monitor/cli/queue_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {

std::string age(const Json& seconds) {
  if (seconds.is_null()) return "-";
  const auto whole = seconds.get<std::int64_t>();
  if (whole < 120) return fmt::format("{}s", whole);
  if (whole < 7200) return fmt::format("{}min", whole / 60);
  return whole < 172'800 ? fmt::format("{}h", whole / 3600) : fmt::format("{}d", whole / 86'400);
}

std::string cause_of(const Json& row) {
  if (!row["stop_reason"].is_null()) return "stopped: " + display(row["stop_reason"]);
  if (!row["blocked_reason"].is_null()) return "blocked: " + display(row["blocked_reason"]);
  std::string held = row["held_keys"] > 0 ? counted(row["held_keys"], "key") + " held" : "";
  if (!row["inhibit_reason"].is_null())
    return (held.empty() ? "" : held + "; ") + "inhibited: " + display(row["inhibit_reason"]);
  if (!held.empty()) return held;
  if (row["ordering"] != "key" || row["last_error"].is_null()) return "";
  return fmt::format("the key of message {} is waiting: {}", display(row["head_seq"]), display(row["last_error"]));
}

std::vector<std::string> held_key_lines(const Json& row) {
  std::vector<std::string> lines;
  for (const Json& held : row["held"]) {
    lines.push_back(fmt::format("key {}: {} held for {}{}: {}", display(held["key"]),
                                counted(held["messages"], "message"), age(held["age_s"]),
                                held["head_seq"].is_null() ? "" : ", from seq " + display(held["head_seq"]),
                                display(held["cause"])));
    lines.push_back("  remedy: " + display(held["remedy"]));
  }
  if (const auto more = row["held_keys"].get<std::int64_t>() - std::ssize(row["held"]); more > 0)
    lines.push_back(fmt::format("and {} more: tpmon key list -q {}", more, display(row["queue"])));
  return lines;
}

std::vector<std::string> waiting_key_lines(const Json& row) {
  std::vector<std::string> lines;
  for (const Json& key : row["waiting"]) {
    lines.push_back(fmt::format("key {}: {} waiting, from seq {}: {}", display(key["key"]),
                                counted(key["messages"], "message"), display(key["head_seq"]),
                                display(key["last_error"])));
  }
  return lines;
}

}  // namespace tpmon::cli
