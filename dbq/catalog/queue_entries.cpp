#include "dbq/catalog/queue_entries.hpp"

#include <nlohmann/json.hpp>

#include "dbq/pg/report.hpp"
#include "definitions/settings.hpp"

namespace tpmon::dbq {
namespace {

definitions::Service service_from(const Json& settings) {
  definitions::Service service;
  for (const auto& [key, value] : settings.items()) {
    // A setting that a newer tpmon stored is one that this one cannot act on.
    if (const auto* setting = definitions::find_setting<definitions::Service>(definitions::Form::yaml, key)) {
      setting->read(service, {value.get<std::string>()});
    }
  }
  return service;
}

definitions::LimitAction limit_action_from(std::string_view name) {
  return static_cast<definitions::LimitAction>(std::ranges::find(limit_action_names, name) -
                                               limit_action_names.begin());
}

}  // namespace

std::vector<QueueEntry> queues_since(Connection& connection, const std::string& reader, std::int64_t revision) {
  if (connection.recurring("SELECT coalesce(max(revision), 0) FROM dbq_store.queue").integer() <= revision)
    return {};
  const Result rows = connection.query(
      "SELECT q.id, q.name, q.revision, q.group_name, q.capacity,"
      "  q.reader = $1 AND q.stop_reason IS NULL AND (s.name IS NOT NULL OR q.forward_to IS NOT NULL),"
      "  q.forward_to,"
      "  coalesce((SELECT priority FROM dbq_store.assignment a"
      "            WHERE (a.reader, a.queue_id, a.service) = ($1, q.id, q.service)), 32000 + q.id),"
      "  q.rollback_retry_count, q.on_rollback_limit, q.fault_level, coalesce(s.settings, '{}'),"
      "  CASE WHEN q.reader = $1 THEN dbq_store.pool_of(q) END, dbq_store.backout_threshold(q.name),"
      "  q.ordering IS NOT NULL, q.max_held_keys, s.pace, s.generation"
      " FROM dbq_store.queue q"
      " LEFT JOIN dbq_store.service s ON (s.reader, s.group_name, s.name) = ($1, q.group_name, q.service)"
      " WHERE q.revision > $2 ORDER BY q.revision, q.id",
      {reader, revision});
  std::vector<QueueEntry> entries;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto number = [&](int column) { return rows.as<int>(row, column); };
    entries.push_back({.id = QueueId{number(0)},
                       .name = rows.text(row, 1),
                       .revision = rows.integer(row, 2),
                       .group = rows.text(row, 3),
                       .capacity = number(4),
                       .served = rows.boolean(row, 5),
                       .pool = rows.text(row, 12),
                       .forward_to = rows.text(row, 6),
                       .priority = number(7),
                       .rollback_retry_count = number(8),
                       .on_rollback_limit = limit_action_from(rows.bytes(row, 9)),
                       .backout_threshold = rows.is_null(row, 13) ? std::nullopt : std::optional(number(13)),
                       .fault_level = number(10),
                       .service = service_from(Json::parse(rows.bytes(row, 11))),
                       .by_key = rows.boolean(row, 14),
                       .max_held_keys = number(15),
                       .pace = rows.text(row, 16),
                       .generation = rows.integer(row, 17)});
  }
  return entries;
}

}  // namespace tpmon::dbq
