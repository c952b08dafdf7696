#include "monitor/cli/queue_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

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
  return row["inhibit_reason"].is_null() ? "" : "inhibited: " + display(row["inhibit_reason"]);
}

}  // namespace tpmon::cli
