#include "dbq/queue/sleep_flags.hpp"

#include <algorithm>
#include <cstdlib>

namespace tpmon::dbq {

SleepFlags::SleepFlags(Connection& connection) : connection_(connection) {
  connection_.script("LISTEN dbq_put; LISTEN dbq_catalog");
}

SleepFlags::News SleepFlags::news() {
  News news;
  for (const Notification& each : connection_.notifications()) {
    if (each.channel == "dbq_catalog") {
      news.catalog_changed = true;
    } else {
      news.put_to.push_back(QueueId{static_cast<int>(std::strtol(each.payload.c_str(), nullptr, 10))});
    }
  }
  return news;
}

void SleepFlags::try_to_hold(const std::set<int>& slots) {
  std::vector<int> wanted;
  std::ranges::copy_if(slots, std::back_inserter(wanted), [&](int slot) { return !holds(slot); });
  if (wanted.empty()) return;
  const Result rows = connection_.recurring(
      "SELECT slot, CASE WHEN pg_try_advisory_lock(dbq_store.sleep_lock(), slot) THEN true"
      " WHEN NOT pg_try_advisory_xact_lock_shared(dbq_store.sleep_lock(), slot) THEN false END"
      " FROM unnest($1::bigint[]::integer[]) slot",
      {bigint_array(wanted)});
  for (int row = 0; row < rows.rows(); ++row) {
    if (!rows.is_null(row, 1)) (rows.boolean(row, 1) ? held_ : borrowed_).insert(rows.as<int>(row));
  }
}

std::set<int> SleepFlags::lapsed() {
  if (borrowed_.empty()) return {};
  const Result rows = connection_.query(
      "SELECT slot FROM unnest($1::bigint[]::integer[]) slot"
      " WHERE pg_try_advisory_xact_lock_shared(dbq_store.sleep_lock(), slot)",
      {bigint_array(borrowed_)});
  std::set<int> slots;
  for (int row = 0; row < rows.rows(); ++row) slots.insert(rows.as<int>(row));
  return slots;
}

void SleepFlags::release(const std::set<int>& slots) {
  for (const int slot : slots) borrowed_.erase(slot);
  std::vector<int> unwanted;
  std::ranges::copy_if(slots, std::back_inserter(unwanted), [&](int slot) { return held_.erase(slot) > 0; });
  if (unwanted.empty()) return;
  connection_.recurring("SELECT pg_advisory_unlock(dbq_store.sleep_lock(), unnest($1::bigint[])::integer)",
                        {bigint_array(unwanted)});
}

}  // namespace tpmon::dbq
