#include "dbq/mq/events.hpp"

namespace tpmon::dbq {

std::size_t raise_events(Connection& connection, const std::string& queue, std::span<const std::string> bodies) {
  Array all(Array::Of::bytea);
  for (const std::string& body : bodies) all.add(body);
  return commit_one(connection, "SELECT dbq_store.raise_events($1, $2)", {queue, all}).integer();
}

TraceOrders trace_orders(Connection& connection) {
  const Result row = connection.recurring(
      "SELECT m.name, extract(epoch FROM altered_at), attributes ->> 'ACTVTRC' = 'ON', attributes ->> 'ACTVCONO' = "
      "'ENABLED', attributes ->> 'EVENTFMT' = 'PCF'"
      " FROM dbq_store.manager m, dbq_store.object WHERE family = 'QMGR'");
  return {row.text(0, 0), row.text(0, 1), {row.boolean(0, 2), row.boolean(0, 3)}, row.boolean(0, 4)};
}

}  // namespace tpmon::dbq
