#include "dbq/catalog/backlog.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace tpmon::dbq {
namespace {

const std::string open_writers = "dbq_store.open_writers(ARRAY(SELECT sequence FROM dbq_store.queues_of($1, $2)))";

}  // namespace

std::vector<Backlog> backlog_of(Connection& connection, const std::string& reader) {
  const Result rows = connection.query(
      "SELECT id, queue, depth, stop_reason IS NOT NULL, coalesce('stopped: ' || stop_reason, blocked_reason, "
      "keys.cause),"
      "  instance, head_seq,"
      "  CASE WHEN right(coalesce(blocked_reason, keys.cause), length(last_error)) = last_error AND stop_reason IS "
      "NULL THEN last_error END,"
      "  ordering = 'key' AND keys.cause IS NULL AND blocked_reason IS NULL"
      " FROM dbq.queues CROSS JOIN LATERAL (SELECT id FROM dbq_store.queue q WHERE q.name = queue) q"
      " LEFT JOIN LATERAL ("
      "  SELECT CASE WHEN held_keys > 0 THEN held_keys || ' of its keys held; tpmon key list shows why'"
      "              ELSE format('message %s is waiting to run again: %s', head_seq, last_error) END"
      "  WHERE ordering = 'key' AND (held_keys > 0 OR last_error IS NOT NULL) AND (next_due_at <= now()) IS NOT "
      "TRUE"
      "    AND NOT EXISTS (SELECT FROM dbq_store.waiting(id, dbq_store.occupied(id)))) keys(cause) ON true"
      " WHERE reader = $1 AND (service IS NOT NULL OR forward_to IS NOT NULL)"
      " AND (depth > 0 OR next_due_at <= now())"
      " ORDER BY 2",
      {reader});
  std::vector<Backlog> backlog(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    backlog[row] = {rows.as<QueueId>(row, 0), rows.text(row, 1), rows.integer(row, 2),
                    rows.boolean(row, 3),     rows.text(row, 4), rows.as<MonitorId>(row, 5),
                    rows.integer(row, 6),     rows.text(row, 7), rows.boolean(row, 8)};
  }
  return backlog;
}

std::optional<std::string> body_of_head(Connection& connection, const Backlog& backlog) {
  const Result row = connection.query("SELECT body FROM dbq_store.numbered($1, ARRAY[$2::bigint])",
                                      {backlog.id, backlog.head_seq}, Format::binary);
  return row.rows() == 0 ? std::nullopt : std::optional(row.text(0, 0));
}

std::string describe(const std::vector<Backlog>& backlog) {
  std::string text;
  for (std::size_t i = 0; i < std::min(backlog.size(), most_described); ++i) {
    const Backlog& each = backlog[i];
    text += fmt::format("{}{} holds {}{}", i == 0 ? "" : "; ", each.queue, counted(each.depth, "message"),
                        each.cause.empty() ? "" : " (" + each.cause + ")");
  }
  return backlog.size() > most_described
             ? fmt::format("{}; and {} more queues", text, backlog.size() - most_described)
             : text;
}

std::vector<std::string> queues_without_reader(Connection& connection, const std::string& owner) {
  return connection
      .query(
          "SELECT name FROM dbq_store.queue WHERE owner = $1 AND movable AND access = 'uap' AND forward_to IS NULL"
          " AND NOT retired AND (service IS NULL OR reader NOT IN (SELECT name FROM dbq_store.running_monitor)) "
          "ORDER BY 1",
          {owner})
      .texts();
}

bool has_overdue(Connection& connection, const Target& target) {
  return connection
      .query(
          "SELECT EXISTS (SELECT FROM dbq_store.queues_of($1, $2) q JOIN dbq_store.delayed d ON d.queue_id = q.id"
          " WHERE d.due_at <= now())",
          {target.name, target.is_group})
      .boolean();
}

OpenWriters::OpenWriters(Connection& connection, Target target)
    : connection_(connection),
      target_(std::move(target)),
      writers_(connection.query("SELECT " + open_writers, {target_.name, target_.is_group}).text()) {}

std::int64_t OpenWriters::remaining() {
  return connection_
      .query("SELECT count(*) FROM unnest(" + open_writers + ") w WHERE w = ANY ($3) OR w = 'prepared'",
             {target_.name, target_.is_group, writers_})
      .integer();
}

}  // namespace tpmon::dbq
