#include "dbq/queue/forward.hpp"

namespace tpmon::dbq {

void forward(QueueReader& reader, std::span<const Message> messages, Connection& target,
             Connection& beside_source) {
  const Source& source = reader.source();
  const auto ask_source = [&](const char* sql, const Params& params) {
    Result result;
    reader.pipeline().queue(sql, params, {}, &result);
    reader.pipeline().flush();
    return result;
  };

  const std::string identity = ask_source("SELECT identity FROM dbq_store.manager", {}).text();
  Transaction transaction(target);
  const std::string receipt =
      target.query("SELECT to_json(dbq_store.lock_receipt($1, $2))", {identity, source.name}).text();
  // Asked while the link is locked, this also proves that the queue is still this reader's. A successor can
  // only open the link after this transaction, and so sees its receipt.
  const Result prepared = ask_source("SELECT terms, doubt, restored FROM dbq_store.prepare_forward($1, $2, $3)",
                                     {source.id, receipt, seqs_of(messages)});
  if (!prepared.is_null(0, 1)) {
    commit_one(beside_source, "SELECT dbq_store.note_doubt($1, $2)", {source.id, receipt});
    throw Error(Reason::refused, prepared.text(0, 1));
  }
  if (prepared.boolean(0, 2))
    commit_one(beside_source, "SELECT dbq_store.resume_forwarding($1, $2)", {source.id, receipt});
  // A put or a removal can be visible before it is durable. A failover would then bring back a message with no
  // receipt, or take back what the source knows.
  await_standbys(beside_source);
  Array bodies(Array::Of::bytea);
  Array envelopes(Array::Of::bytea);
  for (const Message& message : messages) {
    bodies.add(message.body);
    envelopes.add(message.envelope);
  }
  const Result received = target.query("SELECT * FROM dbq_store.receive_forwarded($1, $2, $3, $4, $5)",
                                       {identity, source.name, prepared.text(0, 0), bodies, envelopes});
  transaction.commit();
  reader.pipeline().queue("SELECT dbq_store.note_forwarded($1, $2, $3, $4)",
                          {source.id, seqs_of(messages), received.text(0, 0), received.text(0, 1)},
                          {Phase::removal});
  reader.note_departure(messages, "forwarded");
}

std::vector<std::string> check_receipts(Databases& databases, const std::string& source) {
  Connection& here = databases.at(source);
  const Result sent = here.query(
      "SELECT q.forward_to, (SELECT identity FROM dbq_store.manager), json_agg(json_build_array(q.id, f.number, "
      "q.name, f.messages))"
      " FROM dbq_store.forwarding f JOIN dbq_store.queue q ON q.id = f.queue_id"
      " WHERE q.forward_to IS NOT NULL AND f.doubt IS NULL GROUP BY 1");
  std::vector<std::string> found;
  for (int home = 0; home < sent.rows(); ++home) {
    const Result behind = databases.at(sent.text(home, 0))
                              .query(
                                  "SELECT q ->> 0, q ->> 1, q ->> 2, to_json(r) FROM json_array_elements($2) q, "
                                  "dbq_store.newest_receipt($1, q ->> 2) r"
                                  " WHERE r.messages < (q ->> 3)::bigint",
                                  {sent.text(home, 1), sent.text(home, 2)});
    for (int row = 0; row < behind.rows(); ++row) {
      const Result doubt = commit_one(here, "SELECT dbq_store.compare_receipt($1, $2, $3)",
                                      {behind.text(row, 0), behind.text(row, 1), behind.text(row, 3)});
      if (!doubt.is_null(0, 0))
        found.push_back("queue " + behind.text(row, 2) + ": forwarding to " + sent.text(home, 0) + ": " +
                        doubt.text());
    }
  }
  return found;
}

std::optional<std::int64_t> resolve_forwarding(Connection& connection, const std::string& queue, bool set_aside,
                                               const Actor& actor) {
  const Result row = commit_one(connection, "SELECT dbq_store.resolve_forwarding($1, $2, $3, $4)",
                                {queue, set_aside, actor.who, null_if_empty(connection.storable(actor.why))});
  return row.is_null(0, 0) ? std::nullopt : std::optional(row.integer());
}

}  // namespace tpmon::dbq
