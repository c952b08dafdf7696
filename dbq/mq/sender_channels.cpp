#include "dbq/mq/sender_channels.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

std::optional<SenderChannelId> acquire_sender(Connection& connection, const std::string& channel, int generation) {
  const Result id = connection.recurring("SELECT dbq_store.acquire_sender($1, $2)", {channel, generation});
  return id.is_null(0, 0) ? std::nullopt : std::optional(id.as<SenderChannelId>());
}

Source open_transmission(Connection& connection, SenderChannelId sender) {
  const Result row = connection.query("SELECT * FROM dbq_store.open_transmission($1)", {sender});
  return {row.as<QueueId>(0, 0), row.text(0, 1)};
}

void close_transmission(Connection& connection) {
  connection.script(
      "UNLISTEN *; SELECT pg_advisory_unlock(kind, id)"
      " FROM unnest(ARRAY[dbq_store.reservation_lock(), dbq_store.sleep_lock()]) kind, dbq_store.lock_holders(kind)"
      " WHERE pid = pg_backend_pid()");
}

void set_sender_status(Connection& connection, SenderChannelId sender, const char* status,
                       const std::string& reason, const Json& details) {
  connection.query(
      "UPDATE dbq_store.sender_channel SET status = $2, reason = $3, details = details || $4 WHERE id = $1",
      {sender, status, null_if_empty(connection.storable(reason)), to_text(details)});
}

void halt_sender(Connection& connection, const std::string& channel, int generation, const std::string& reason) {
  connection.query("SELECT dbq_store.halt_sender($1, $2, $3)", {channel, generation, connection.storable(reason)});
}

Ledger read_ledger(Connection& connection, SenderChannelId sender) {
  const Result row = connection.query(
      "SELECT partner, partner_identity, reset, batch, pending, messages, batches"
      " FROM dbq_store.sender_channel, dbq_store.newest_shipment(id) WHERE id = $1",
      {sender});
  return {row.text(0, 0), row.text(0, 1),    row.boolean(0, 2), row.text(0, 3),
          row.text(0, 4), row.integer(0, 5), row.integer(0, 6)};
}

void record_agreement(Connection& connection, SenderChannelId sender, const std::string& partner,
                      const std::string& identity, int taken) {
  connection.query(
      "UPDATE dbq_store.sender_channel SET partner = $2, partner_identity = $3, reset = false WHERE id = $1"
      " RETURNING dbq_store.settle(id, $4)",
      {sender, partner, identity, taken});
}

Consignment consign(QueueReader& reader, SenderChannelId sender, std::span<const Message> messages,
                    std::size_t passed) {
  Result row;
  reader.pipeline().queue("SELECT * FROM dbq_store.consign($1, $2, $3)",
                          {sender, reader.source().id, seqs_of(messages)}, {Phase::removal}, &row);
  reader.pass(passed);
  reader.pipeline().connection().check_replicated();
  return {row.text(0, 0), row.text(0, 1)};
}

void settle(Connection& connection, SenderChannelId sender, int taken) {
  connection.recurring("SELECT dbq_store.settle($1, $2)", {sender, taken});
}

Json clusters_of(Connection& connection, const std::string& channel) {
  return connection
      .recurring(
          "SELECT dbq_store.clusters_of(attributes) FROM dbq_store.object WHERE family = 'CHANNEL' AND name = $1 "
          "ORDER BY 1",
          {channel})
      .texts();
}

void learn_cluster_queues(Connection& connection, SenderChannelId sender, std::string_view queues) {
  connection.query("SELECT dbq_store.learn_cluster_queues($1, $2)", {sender, Bytes{queues}});
}

int await_idle_sender(Connection& connection, const std::string& channel) {
  return static_cast<int>(
      connection.query("SELECT cardinality(seqs) FROM dbq_store.idle_shipment($1)", {channel}).integer());
}

void reset_sender(Connection& connection, const std::string& channel, std::int64_t next_number) {
  connection.query("SELECT dbq_store.reset_sender($1, $2)", {channel, next_number});
}

int resolve_sender(Connection& connection, const std::string& channel, std::int64_t delivered_through) {
  return static_cast<int>(
      connection
          .query(
              "SELECT taken, dbq_store.settle(sender_id, taken) FROM dbq_store.idle_shipment($1),"
              " CAST(greatest(0, least($2::bigint - messages, coalesce(cardinality(seqs), 0))) AS integer) taken",
              {channel, delivered_through})
          .integer());
}

void forget_sender_status(Connection& connection, const std::string& channel) {
  connection.query(
      "UPDATE dbq_store.sender_channel SET status = 'INACTIVE', reason = NULL WHERE channel = $1 AND status = "
      "'STOPPED'",
      {channel});
}

Json sender_status(Connection& connection, const std::string& channel) {
  return report(connection, R"(
      SELECT status AS "STATUS", reason AS "REASON", partner AS "RQMNAME", queue AS "XMITQ",
             (SELECT dbq_store.depth(q.id) FROM dbq_store.queue q WHERE q.name = queue) AS "XQMSGSA",
             coalesce(messages - (details ->> 'messages')::bigint, 0) AS "MSGS",
             coalesce(batches - (details ->> 'batches')::bigint, 0) AS "BATCHES",
             CASE WHEN pending IS NULL THEN 'NO' ELSE 'YES' END AS "INDOUBT", coalesce(cardinality(seqs), 0) AS "CURMSGS",
             coalesce(messages, 0) + coalesce(cardinality(seqs), 0) AS "CURSEQNO", coalesce(messages, 0) AS "LSTSEQNO",
             pending AS "CURLUWID", batch AS "LSTLUWID", details - 'messages' - 'batches' AS details
      FROM dbq_store.sender_state LEFT JOIN LATERAL dbq_store.newest_shipment(id) ON true
      WHERE channel = $1 AND (started OR status = 'STOPPED' OR id IS NOT NULL))",
                {channel});
}

Json cluster_queues(Connection& connection) {
  return report(connection, R"(
      SELECT name AS "QUEUE", cluster AS "CLUSTER", partner AS "CLUSQMGR", channel AS "CHANNEL",
             CASE WHEN takes_puts THEN 'ENABLED' ELSE 'DISABLED' END AS "PUT"
      FROM (SELECT name, cluster, partner, channel, takes_puts FROM dbq_store.cluster_instance
            UNION ALL SELECT name, cluster, dbq_store.manager_name(), NULL, takes_puts FROM dbq_store.advertised_queue) known
      ORDER BY name COLLATE "C", partner COLLATE "C")");
}

}  // namespace tpmon::dbq
