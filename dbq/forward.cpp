#include "dbq/forward.hpp"

namespace tpmon::dbq {

void forward(Reader& reader, std::span<const Message> messages, Connection& target, Connection& beside_source) {
  const Source& source = reader.source();
  const auto ask_source = [&](const char* sql, const Params& params, Format format) {
    Result result;
    reader.pipeline().queue(sql, params, {}, &result, format);
    reader.pipeline().flush();
    return result;
  };

  const std::string identity = ask_source("SELECT identity FROM dbq_store.manager", {}, Format::text).text();
  Transaction transaction(target);
  const std::string receipts =
      target.query("SELECT seqs FROM dbq_store.open_link($1, $2)", {identity, source.name}).text();
  // Asked while the link is locked, this also proves that the queue is still this reader's. A successor can
  // only open the link after this transaction, and so sees its receipts.
  const Result batch = ask_source("SELECT * FROM dbq_store.consignment($1, $2, $3)",
                                  {source.id, receipts, seqs_of(messages)}, Format::binary);
  // A put or a removal can be visible before it is durable. A failover would then give a receipt's number to
  // another message, or bring back a message with no receipt.
  await_standbys(beside_source);
  Array bodies(Array::Of::bytea);
  Array envelopes(Array::Of::bytea);
  for (const Message& message : messages) {
    bodies.add(message.body);
    envelopes.add(message.envelope);
  }
  target.query("SELECT dbq_store.receive($1, $2, $3, $4, $5, $6)",
               {identity, source.name, Bytes{batch.bytes(0, 0)}, batch.text(0, 1), bodies, envelopes});
  transaction.commit();
  reader.note_departure(messages, "forwarded");
}

}  // namespace tpmon::dbq
