#include "dbq/catalog/status.hpp"
#include "base/text.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

const std::string open_writers = "dbq_store.open_writers(ARRAY(SELECT sequence FROM dbq_store.queues_of($1, $2)))";

}  // namespace

Json list_queues(Connection& connection, const QueueFilter& filter) {
  const bool group = filter.target && filter.target->is_group;
  const std::string name = filter.target ? filter.target->name : "";
  return report(connection,
                std::string("SELECT * FROM ") + (filter.target ? "dbq_store.queue_state" : "dbq.queues") +
                    " WHERE ($1::text IS NULL OR queue = $1) AND ($2::text IS NULL OR \"group\" = $2)"
                    " AND ($3::text IS NULL OR reader = $3) ORDER BY queue COLLATE \"C\"",
                {null_if_empty(group ? "" : name), null_if_empty(group ? name : ""), filter.reader});
}

Json totals(Connection& connection) {
  return report(
             connection,
             "SELECT count(*) FILTER (WHERE forward_to IS NULL) AS queues, coalesce(sum(depth), 0) AS waiting,"
             " count(stop_reason) AS stopped, count(blocked_reason) AS blocked, count(inhibit_reason) AS inhibited,"
             " $1::bigint AS dead_letters FROM dbq.queues",
             {count_dead_letters(connection)})
      .front();
}

std::int64_t count_dead_letters(Connection& connection) {
  return connection.query("SELECT count(*) FROM dbq_store.dead_letters(NULL, NULL, NULL, NULL)").integer();
}

std::int64_t count_monitors(Connection& connection) {
  return connection.query("SELECT count(*) FROM dbq_store.running_monitor").integer();
}

Json oldest_snapshot(Connection& connection) {
  const Json rows = report(connection, "SELECT * FROM dbq_store.oldest_snapshot WHERE transactions >= 1000");
  return rows.empty() ? Json() : rows.front();
}

Json oldest_transaction(Connection& connection) {
  return report(connection,
                "SELECT coalesce(extract(epoch FROM clock_timestamp() - least("
                "  (SELECT min(xact_start) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = "
                "'client backend'),"
                "  (SELECT min(prepared) FROM pg_prepared_xacts))), 0) AS seconds,"
                " coalesce((SELECT transactions FROM dbq_store.oldest_snapshot), 0) AS transactions")
      .front();
}

Json channel_states(Connection& connection) {
  return report(
      connection,
      "SELECT o.name AS channel, o.kind AS type, coalesce(s.status, CASE WHEN o.kind = 'AMQP' AND o.started IS NULL"
      " THEN 'INACTIVE' WHEN NOT o.started THEN 'STOPPED' ELSE 'AVAILABLE' END) AS state"
      " FROM dbq_store.object o LEFT JOIN dbq_store.sender_state s ON s.channel = o.name"
      " WHERE o.family = 'CHANNEL' AND (NOT o.built_in OR o.started) ORDER BY 1");
}

std::string manager_name(Connection& connection) {
  return connection.query("SELECT name FROM dbq_store.manager").text();
}

std::vector<std::string> reader_names(Connection& connection) {
  return connection
      .query(
          "SELECT unnest(definitions) FROM dbq_store.manager UNION SELECT reader FROM dbq_store.queue WHERE reader "
          "IS NOT NULL")
      .texts();
}

std::vector<Backlog> backlog_of(Connection& connection, const std::string& reader) {
  const Result rows = connection.query(
      "SELECT (SELECT id FROM dbq_store.queue q WHERE q.name = queue), queue, depth, stop_reason IS NOT NULL,"
      "  coalesce('stopped: ' || stop_reason, blocked_reason), instance, head_seq,"
      "  CASE WHEN right(blocked_reason, length(last_error)) = last_error THEN last_error END"
      " FROM dbq.queues WHERE reader = $1 AND (service IS NOT NULL OR forward_to IS NOT NULL)"
      " AND (depth > 0 OR next_due_at <= now())"
      " ORDER BY 2",
      {reader});
  std::vector<Backlog> backlog(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    backlog[row] = {rows.as<QueueId>(row, 0), rows.text(row, 1), rows.integer(row, 2),
                    rows.boolean(row, 3),     rows.text(row, 4), rows.as<MonitorId>(row, 5),
                    rows.integer(row, 6),     rows.text(row, 7)};
  }
  return backlog;
}

std::optional<std::string> body_of_head(Connection& connection, const Backlog& backlog) {
  const Result row = connection.query("SELECT body FROM dbq_store.message WHERE queue_id = $1 AND seq = $2",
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

Json list_audit(Connection& connection, const std::optional<std::string>& queue, std::int64_t most) {
  return report(connection,
                "SELECT at, who, role, queue, action, why FROM (SELECT * FROM dbq.audit"
                " WHERE $1::text IS NULL OR queue = $1 ORDER BY id DESC LIMIT $2) newest ORDER BY id",
                {queue, most});
}

}  // namespace tpmon::dbq
