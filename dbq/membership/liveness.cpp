#include "dbq/membership/liveness.hpp"

namespace tpmon::dbq {

void prepare_for_monitor(Connection& connection) {
  // Without the check, the backend of a dead worker would keep its locks until its statement ended; without the
  // keepalives, that of a dead host would keep them for hours. dbq.renew_as_monitor() repeats these.
  connection.script(
      "SET client_connection_check_interval = '500ms'; SET idle_session_timeout = 0;"
      " SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 4;"
      " SET default_transaction_isolation = 'read committed'");
  if (connection.query("SELECT pg_is_in_recovery()").boolean()) {
    throw Error(Reason::unreachable, "the database is a standby",
                "Name every host in the connection string, and leave target_session_attrs unset.");
  }
}

void limit_open_transaction(Connection& connection, std::chrono::seconds length) {
  connection.query("SELECT set_config('idle_in_transaction_session_timeout', $1, false)",
                   {std::chrono::milliseconds(length).count()});
}

ServerRun server_run(Connection& connection) {
  const Result row = connection.query(
      "SELECT extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM "
      "pg_stat_get_bgwriter_stat_reset_time())");
  return {row.text(0, 0), row.text(0, 1)};
}

void put_on_lease(Connection& connection, std::chrono::seconds length) {
  connection.query(
      "SELECT set_config('idle_session_timeout', $1, false), set_config('idle_in_transaction_session_timeout', $1, "
      "false)",
      {std::chrono::milliseconds(length).count()});
}

void limit_lock_waits(Connection& connection, std::chrono::milliseconds longest) {
  connection.recurring("SELECT set_config('lock_timeout', $1, false)", {longest.count()});
}

void enrol(Connection& connection, MonitorId monitor) {
  connection.query("SELECT pg_advisory_lock_shared(dbq_store.session_lock(), $1)", {monitor});
}

void start_pulse(Connection& connection, MonitorId monitor) {
  put_on_lease(connection);
  connection.script("SET lock_timeout = '1s'");
  connection.query("SELECT dbq_store.take_over(dbq_store.pulse_lock(), $1)", {monitor});
}

Beat beat(Connection& connection, MonitorId monitor) {
  const Result row = connection.recurring("SELECT * FROM dbq_store.pulse_beat($1)", {monitor});
  if (!row.boolean(0, 0)) throw Error(Reason::unreachable, "the database has become read-only");
  return {row.integer(0, 1), row.text(0, 2)};
}

std::map<MonitorId, WorkerSessions> worker_sessions(Connection& connection, MonitorId caller) {
  const Result rows = connection.recurring("SELECT * FROM dbq_store.worker_sessions($1)", {caller});
  std::map<MonitorId, WorkerSessions> workers;
  for (int row = 0; row < rows.rows(); ++row) {
    WorkerSessions& worker = workers[rows.as<MonitorId>(row, 0)];
    worker.backends.push_back(rows.as<int>(row, 1));
    worker.has_pulse = rows.boolean(row, 2);
  }
  return workers;
}

std::int64_t end_sessions(Connection& connection, MonitorId monitor, const std::vector<int>& backends) {
  return connection.query("SELECT dbq_store.end_sessions($1, $2)", {monitor, bigint_array(backends)}).integer();
}

std::map<int, bool> waiting_for_client(Connection& connection, const std::vector<int>& backends) {
  const Result rows = connection.recurring(
      "SELECT pid, wait_event_type = 'Client' FROM pg_stat_get_activity(NULL) WHERE pid = ANY ($1::bigint[])",
      {bigint_array(backends)});
  std::map<int, bool> waiting;
  for (int row = 0; row < rows.rows(); ++row) waiting[rows.as<int>(row, 0)] = rows.boolean(row, 1);
  return waiting;
}

}  // namespace tpmon::dbq
