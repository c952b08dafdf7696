#include "dbq/mq/receiver_channels.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Welcome greet(Connection& connection, Inflow& inflow, const Greeting& greeting) {
  const Result row = connection.query("SELECT * FROM dbq_store.agree_with_sender($1, $2, $3, $4, $5, $6)",
                                      {inflow.channel, inflow.partner, null_if_empty(greeting.batch),
                                       null_if_empty(greeting.pending), greeting.messages, greeting.reset});
  if (!row.is_null(0, 0)) inflow.fence = row.integer(0, 0);
  return {!row.is_null(0, 0), row.as<int>(0, 1), row.integer(0, 2), row.text(0, 3)};
}

Taken receive_batch(Connection& connection, Inflow& inflow, const Batch& batch) {
  const Result row = connection.recurring(
      "SELECT * FROM dbq_store.receive_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
      {inflow.channel, inflow.partner, inflow.user, inflow.fence, batch.id, Bytes{batch.headers}, batch.bodies,
       batch.envelopes, batch.longest, batch.use_dead_queue, batch.spent, inflow.vouched});
  inflow.fence = row.integer(0, 0);
  const auto number = [&](int column) { return row.as<int>(0, column); };
  return {number(1), number(2), row.integer(0, 3), number(4), row.text(0, 5), row.boolean(0, 6)};
}

Adverts advertise(Connection& connection, const std::string& channel, const Json& clusters,
                  const std::string& known) {
  const Result row =
      connection.recurring("SELECT * FROM dbq_store.advertise($1, $2, $3)", {channel, to_text(clusters), known});
  return {row.text(0, 0), row.boolean(0, 1), row.text(0, 2)};
}

void reset_receiver(Connection& connection, const std::string& channel) {
  connection.query("SELECT dbq_store.reset_receiver($1)", {channel});
}

Json receiver_status(Connection& connection, const std::string& channel) {
  return report(connection, R"(
      SELECT substr(source, 2) AS "RQMNAME", messages AS "LSTSEQNO", batch AS "LSTLUWID"
      FROM dbq_store.receipt WHERE queue = $1 AND source LIKE '@_%' ORDER BY 1)",
                {channel});
}

}  // namespace tpmon::dbq
