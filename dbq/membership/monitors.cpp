#include "dbq/membership/monitors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "dbq/queue/stored_format.hpp"

namespace tpmon::dbq {

namespace {

// In the order of the enums.
constexpr std::array<const char*, 4> end_request_names{nullptr, "when_empty", "normal", "no_drain"};
constexpr std::array waits_for_names{"thread", "max_transactions", "cobol", "suspect", "parked_keys",
                                     "rate",   "process"};

MonitorId add_monitor(Connection& connection, const MonitorDetails& details) {
  const Result row = connection.query(
      "INSERT INTO dbq_store.monitor (name, host, pid, definitions, version, threads)"
      " VALUES ($1, $2, $3, $4, $5, $6) RETURNING id, pg_advisory_lock(dbq_store.monitor_lock(), id)",
      {details.name, details.host, details.pid, connection.storable(details.definitions), details.version,
       details.threads});
  return row.as<MonitorId>();
}

}  // namespace

Registered register_monitor(Connection& connection, const MonitorDetails& details) {
  lock_for_apply(connection);
  // Of several that ran together, the last to end decides. One that was killed has no time of ending.
  const Result last = connection.query(
      "SELECT dbq_store.reader_is_running($1), coalesce((SELECT ended_normally FROM dbq_store.monitor"
      " WHERE name = $1 ORDER BY coalesce(ended_at, started_at) DESC LIMIT 1), true)",
      {details.name});
  // The newest are kept, since one may only be reconnecting.
  connection.query(
      "DELETE FROM dbq_store.monitor WHERE id IN (SELECT id FROM dbq_store.monitor WHERE name = $1"
      " AND id NOT IN (SELECT id FROM dbq_store.running_monitor) ORDER BY ended_at DESC, id DESC OFFSET 50)",
      {details.name});
  const StartKind after_last = last.boolean(0, 1) ? StartKind::normal : StartKind::restart;
  return {add_monitor(connection, details), last.boolean(0, 0) ? StartKind::joining : after_last};
}

MonitorId resume_registration(Connection& connection, MonitorId id, const MonitorDetails& details) {
  const Result resumed = connection.query(
      "SELECT dbq_store.take_over(dbq_store.monitor_lock(), id) FROM dbq_store.monitor"
      " WHERE (id, name, host, pid) = ($1, $2, $3, $4) AND ended_at IS NULL",
      {id, details.name, details.host, details.pid});
  return resumed.rows() > 0 ? id : add_monitor(connection, details);
}

void record_modules(Connection& connection, MonitorId id, const Json& modules) {
  commit_one(connection, "UPDATE dbq_store.monitor SET modules = $2 WHERE id = $1", {id, to_text(modules)});
}

void record_end(Connection& connection, MonitorId id, bool normal) {
  commit_one(connection, "UPDATE dbq_store.monitor SET ended_at = now(), ended_normally = $2 WHERE id = $1",
             {id, normal});
}

std::vector<ServedQueue> served_queues(Connection& connection, const std::string& reader) {
  const Result rows = connection.query(
      "SELECT name, stop_reason IS NOT NULL, stop_survives_start, stop_reason FROM dbq_store.queue"
      " WHERE reader = $1 AND access = 'uap' AND forward_to IS NULL AND NOT retired ORDER BY id",
      {reader});
  std::vector<ServedQueue> queues(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    queues[row] = {rows.text(row, 0), rows.boolean(row, 1), rows.boolean(row, 2), rows.text(row, 3)};
  }
  return queues;
}

void use_up_surviving_stops(Connection& connection, const std::string& reader) {
  connection.query(
      "UPDATE dbq_store.queue SET stop_survives_start = false WHERE reader = $1 AND stop_survives_start", {reader});
}

void record_starved(Connection& connection, MonitorId id, const Starved& starved) {
  Json causes = Json::object();
  for (const auto& [queue, cause] : starved)
    causes[std::to_string(static_cast<int>(queue))] = waits_for_names.at(static_cast<std::size_t>(cause));
  connection.query("UPDATE dbq_store.monitor SET starved = $2 WHERE id = $1 AND starved <> $2",
                   {id, to_text(causes)});
}

void request_end(Connection& connection, MonitorId id, EndRequest request) {
  commit_one(
      connection,
      "UPDATE dbq_store.monitor SET end_request = $2 WHERE id = $1 AND end_request IS DISTINCT FROM 'no_drain'",
      {id, end_request_names.at(static_cast<std::size_t>(request))});
}

EndRequest end_requested(Connection& connection, MonitorId id) {
  const Result row = connection.recurring(
      "SELECT (SELECT end_request FROM dbq_store.monitor WHERE id = $1), format_version,"
      " current_setting('transaction_read_only')::boolean FROM dbq_store.manager",
      {id});
  if (row.boolean(0, 2)) throw Error(Reason::unreachable, "the database has become read-only");
  refuse_newer_format(row.integer(0, 1));
  if (row.is_null(0, 0)) return EndRequest::none;
  return static_cast<EndRequest>(std::find(end_request_names.begin() + 1, end_request_names.end(), row.text()) -
                                 end_request_names.begin());
}

Json list_monitors(Connection& connection) {
  return report(
      connection,
      "SELECT id AS instance, name, host, pid,"
      " CASE WHEN deaths_in_a_row >= 5 AND worker_died_at > now() - interval '10 s' THEN 'crashing' WHEN id IN "
      "(SELECT id FROM dbq_store.instances() WHERE silent)"
      " THEN 'silent' WHEN end_request IS NULL THEN 'running' ELSE 'ending' END"
      " AS state, started_at, threads, (SELECT count(*) FROM dbq_store.ownership o WHERE o.monitor_id = m.id) AS "
      "queues,"
      " version, definitions, modules FROM dbq_store.running_monitor m ORDER BY id");
}

void note_worker_death(Connection& connection, MonitorId id) {
  connection.query(
      "UPDATE dbq_store.monitor SET worker_died_at = now(),"
      " deaths_in_a_row = CASE WHEN worker_died_at > now() - interval '10 s' THEN deaths_in_a_row + 1 ELSE 1 END "
      "WHERE id = $1",
      {id});
}

bool has_ended(Connection& connection, MonitorId id) {
  return connection.query("SELECT FROM dbq_store.monitor WHERE id = $1 AND ended_at IS NULL", {id}).rows() == 0;
}

bool note_death(Connection& connection, QueueId queue, Seq seq, std::int64_t id, int deaths,
                const std::optional<std::string>& fault) {
  return commit_one(connection,
                    "UPDATE dbq_store.message SET deaths = $3, fault = $4 WHERE queue_id IN ($1::integer, "
                    "-$1::integer) AND (seq, id) = ($2, $5)",
                    {queue, seq, deaths, fault ? Param(connection.storable(*fault)) : Param(std::nullopt), id})
             .affected_rows() > 0;
}

void note_suspects(Connection& connection, QueueId queue, const std::vector<Seq>& seqs) {
  Array numbers(Array::Of::bigint);
  for (const Seq seq : seqs) numbers.add(seq);
  commit_one(connection,
             "UPDATE dbq_store.message SET deaths = 1 WHERE ctid = ANY (ARRAY(SELECT * FROM dbq_store.places($1, "
             "$2))) AND deaths IS NULL",
             {queue, numbers});
}

}  // namespace tpmon::dbq
