#include "dbq/catalog/status.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Json list_queues(Connection& connection, const QueueFilter& filter) {
  const std::string chosen = " WHERE $1::text IS NULL OR reader = $1 ORDER BY queue COLLATE \"C\"";
  if (!filter.target) return report(connection, "SELECT * FROM dbq.queues" + chosen, {filter.reader});
  return report(connection, "SELECT * FROM dbq.queues_as(" + as_caller + ", $2, $3)" + chosen,
                {filter.reader, filter.target->name, filter.target->is_group});
}

Json totals(Connection& connection) {
  return report(
             connection,
             "SELECT count(*) FILTER (WHERE forward_to IS NULL AND queue NOT IN (SELECT name FROM dbq_store.queue "
             "WHERE retired))"
             " AS queues, coalesce(sum(depth), 0) AS waiting,"
             " count(stop_reason) AS stopped, count(blocked_reason) AS blocked, count(inhibit_reason) AS inhibited,"
             " $1::bigint AS dead_letters FROM dbq.queues",
             {count_dead_letters(connection)})
      .front();
}

std::int64_t count_dead_letters(Connection& connection) {
  return connection
      .query(
          "SELECT sum(count) FROM dbq_store.dead_summary(dbq_store.dead_letters_like(NULL, NULL, NULL, NULL, NULL, "
          "NULL))")
      .integer();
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

std::int64_t object_revision(Connection& connection) {
  return connection.query("SELECT object_revision FROM dbq_store.manager").integer();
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

void list_audit(Connection& connection, const AuditFilter& filter, std::int64_t most, const EachRow& each) {
  report_each(connection,
              "SELECT at, who, role, queue, action, why FROM (SELECT * FROM dbq_store.audit WHERE ($1::text IS "
              "NULL OR queue = $1)"
              " AND ($2::text IS NULL OR strpos(lower(concat_ws(' ', who, queue, action, why)), lower($2)) > 0)"
              " AND ($4::text[] IS NULL OR queue = ANY ($4) OR action !~ '(hold|hold of|release) key ')"
              " ORDER BY id DESC LIMIT $3) newest ORDER BY id",
              {filter.queue, filter.words, most, queue_list(filter.keys_of)}, each);
}

}  // namespace tpmon::dbq
