#include "dbq/mq/gateways.hpp"

#include <nlohmann/json.hpp>
#include <thread>

#include "dbq/membership/liveness.hpp"

namespace tpmon::dbq {

Json call_roll(Connection& connection) {
  const Result call = connection.query(
      "SELECT nextval('dbq_store.roll_call'), dbq_store.notify('dbq_objects', '')"
      " WHERE EXISTS (SELECT FROM dbq_store.lock_holders(dbq_store.gateway_lock()))");
  Json reports = Json::array();
  if (call.rows() == 0) return reports;
  const auto started = std::chrono::steady_clock::now();
  while (true) {
    const Result rows = connection.query(
        "SELECT h.id, g.report FROM dbq_store.lock_holders(dbq_store.gateway_lock()) h"
        " LEFT JOIN dbq_store.gateway g ON g.monitor_id = h.id AND g.answered >= $1 ORDER BY 1",
        {call.integer()});
    bool complete = true;
    for (int row = 0; row < rows.rows(); ++row) complete = complete && !rows.is_null(row, 1);
    const auto waited = std::chrono::steady_clock::now() - started;
    if (!complete && waited < std::chrono::seconds(5)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1) + waited / 10);
      continue;
    }
    for (int row = 0; row < rows.rows(); ++row) {
      reports.push_back(rows.is_null(row, 1) ? Json{{"silent", true}} : Json::parse(rows.bytes(row, 1)));
      reports.back()["instance"] = rows.integer(row, 0);
    }
    return reports;
  }
}

void enrol_gateway(Connection& connection, MonitorId monitor) {
  put_on_lease(connection);
  connection.script("LISTEN dbq_objects");
  connection.query("SELECT dbq_store.take_over(dbq_store.gateway_lock(), $1)", {monitor});
  connection.query(
      "DELETE FROM dbq_store.gateway WHERE monitor_id = $1"
      " OR monitor_id NOT IN (SELECT id FROM dbq_store.lock_holders(dbq_store.gateway_lock()))",
      {monitor});
  connection.query(
      "DELETE FROM dbq_store.sole_container WHERE gateway = $1 OR gateway NOT IN (SELECT "
      "dbq_store.temporary_holders())",
      {monitor});
  connection.query("SELECT dbq_store.tidy_temporary_queues($1)", {monitor});
}

GatewayNews gateway_news(Connection& connection) {
  const Result row = connection.recurring("SELECT * FROM dbq_store.gateway_news()");
  return {row.integer(0, 0), row.integer(0, 1), row.boolean(0, 2), row.boolean(0, 3)};
}

void answer_roll_call(Connection& connection, MonitorId monitor, std::int64_t call, const Json& report) {
  connection.query(
      "INSERT INTO dbq_store.gateway VALUES ($1, $2, $3) ON CONFLICT (monitor_id)"
      " DO UPDATE SET answered = excluded.answered, report = excluded.report",
      {monitor, call, to_text(report)});
}

Json ping_channel(Connection& connection, const std::string& channel) {
  const std::int64_t id =
      connection
          .query(
              "INSERT INTO dbq_store.ping (channel) VALUES ($1) RETURNING id, dbq_store.notify('dbq_objects', '')",
              {channel})
          .integer();
  const auto started = std::chrono::steady_clock::now();
  while (true) {
    const auto waited = std::chrono::steady_clock::now() - started;
    const Result done = connection.query(
        "DELETE FROM dbq_store.ping WHERE id = $1 AND (answer IS NOT NULL OR $2"
        " OR NOT EXISTS (SELECT FROM dbq_store.lock_holders(dbq_store.gateway_lock()))) RETURNING coalesce(answer, "
        "'null')",
        {id, waited > std::chrono::seconds(25)});
    if (done.rows() > 0) return Json::parse(done.text());
    std::this_thread::sleep_for(std::chrono::milliseconds(1) + waited / 10);
  }
}

std::map<std::int64_t, std::string> take_pings(Connection& connection) {
  const Result rows =
      connection.query("UPDATE dbq_store.ping SET taken = true WHERE NOT taken RETURNING id, channel");
  std::map<std::int64_t, std::string> pings;
  for (int row = 0; row < rows.rows(); ++row) pings[rows.integer(row, 0)] = rows.text(row, 1);
  return pings;
}

void answer_ping(Connection& connection, std::int64_t id, const Json& answer) {
  connection.query("UPDATE dbq_store.ping SET answer = $2 WHERE id = $1", {id, to_text(answer)});
}

void tidy_temporary_queues(Connection& connection) {
  connection.recurring("SELECT dbq_store.tidy_temporary_queues(NULL)");
}

}  // namespace tpmon::dbq
