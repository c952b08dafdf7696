#include "monitor/cli/queue_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "monitor/cli/output.hpp"

namespace tpmon::cli {

using dbq::Json;

Json gather(Context& context, const dbq::QueueFilter& filter) {
  std::vector<Json> rows;
  for (const std::string& home : context.databases().homes()) {
    for (Json& row : dbq::list_queues(context.databases().at(home), filter)) {
      if (row["forward_to"].is_null() || row["depth"] > 0 || !row["stop_reason"].is_null())
        rows.push_back(std::move(row));
    }
  }
  std::ranges::stable_sort(rows, [](const Json& a, const Json& b) {
    return a["queue"] == b["queue"] ? a["forward_to"].is_null() && !b["forward_to"].is_null()
                                    : a["queue"] < b["queue"];
  });
  return rows;
}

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
