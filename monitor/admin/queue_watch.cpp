#include "monitor/admin/queue_watch.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace tpmon::admin {

Json gather_queues(dbq::Databases& databases, const dbq::QueueFilter& filter) {
  std::vector<Json> rows;
  for (const std::string& home : databases.homes()) {
    for (Json& row : dbq::list_queues(databases.at(home), filter)) {
      if (!row["forward_to"].is_null()) row["waits_in"] = home;
      if (row["forward_to"].is_null() || row["depth"] > 0 || !row["stop_reason"].is_null() ||
          !row["blocked_reason"].is_null())
        rows.push_back(std::move(row));
    }
  }
  std::ranges::stable_sort(rows, [](const Json& a, const Json& b) {
    return a["queue"] == b["queue"] ? a["forward_to"].is_null() && !b["forward_to"].is_null()
                                    : a["queue"] < b["queue"];
  });
  return rows;
}

void RateMeter::measure(Json& rows) {
  const auto now = std::chrono::steady_clock::now();
  const double seconds = std::chrono::duration<double>(now - std::exchange(looked_at_, now)).count();
  const auto before = std::exchange(counts_, {});
  for (Json& row : rows) {
    const std::string name = row["queue"].dump() + row["forward_to"].dump() + row.value("waits_in", "");
    const auto [drawn, depth] =
        counts_[name] = {row["last_seq"].is_null() ? 0.0 : row["last_seq"].get<double>(), row["depth"]};
    row["in_per_s"] = nullptr;
    row["out_per_s"] = nullptr;
    const auto earlier = before.find(name);
    if (earlier == before.end()) continue;
    const double in = std::max(0.0, drawn - earlier->second.first);
    const double out = row["stop_reason"].is_null() ? std::max(0.0, in - (depth - earlier->second.second)) : 0;
    row["in_per_s"] = std::round(10 * in / seconds) / 10;
    row["out_per_s"] = std::round(10 * out / seconds) / 10;
  }
}

bool is_well(const Json& row) {
  return row["stop_reason"].is_null() && row["blocked_reason"].is_null() && row["inhibit_reason"].is_null() &&
         row["held_keys"] == 0;
}

void sort_by_urgency(Json& rows) {
  std::array<Json, 3> ranks;
  for (Json& row : rows) {
    const bool busy = row["depth"] > 0 || row["in_per_s"] > 0 || row["out_per_s"] > 0;
    ranks.at(!is_well(row) ? 0 : busy ? 1 : 2).push_back(std::move(row));
  }
  rows = Json::array();
  for (Json& rank : ranks) std::ranges::move(rank, std::back_inserter(rows));
}

}  // namespace tpmon::admin
