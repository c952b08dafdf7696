#include "dbq/mq/channel_calls.hpp"

#include "base/sqlstates.hpp"
#include "dbq/mq/objects.hpp"

namespace tpmon::dbq {

std::vector<OpenQueue> open_address(Connection& connection, const std::string& user, const std::string& address,
                                    const std::string& access) {
  const Result rows = connection.recurring("SELECT * FROM dbq_store.open_address($1, $2, $3) WHERE id IS NOT NULL",
                                           {user, address, access});
  std::vector<OpenQueue> queues(rows.rows());
  for (int row = 0; row < rows.rows(); ++row)
    queues[row] = {rows.as<QueueId>(row, 0), rows.text(row, 1), rows.boolean(row, 2), rows.text(row, 3)};
  return queues;
}

std::string make_dynamic_queue(Connection& connection, const std::string& prefix, const std::string& model,
                               const std::string& user, MonitorId gateway) {
  const auto found = find_object(connection, "QUEUE", model);
  if (!found || found->noun != "QMODEL")
    throw Error(Reason::refused, model + " is not a model queue", {}, sqlstate_of("wrong_kind"));
  return connection
      .query("SELECT dbq_store.make_dynamic_queue($1, $2, $3, $4, $5, $6)",
             {prefix, model, (*found)["MAXDEPTH"], (*found)["MAXMSGL"], user,
              (*found)["DEFTYPE"] == "TEMPDYN" ? Param(gateway) : Param(std::nullopt)})
      .text();
}

void drop_temporary_queue(Connection& connection, QueueId queue) {
  connection.recurring("SELECT dbq_store.drop_temporary_queue($1)", {queue});
}

SourceState source_state(Connection& connection, QueueId queue) {
  const Result row = connection.recurring(
      "SELECT revision, stop_reason IS NOT NULL, retired, service IS NOT NULL OR forward_to IS NOT NULL,"
      " ordering IS NOT NULL FROM dbq_store.queue WHERE id = $1",
      {queue});
  if (row.rows() == 0) return {};
  return {row.integer(0, 0), row.boolean(0, 1), row.boolean(0, 2), row.boolean(0, 3), row.boolean(0, 4)};
}

void queue_reservation(Pipeline& pipeline, QueueId queue, Result* reserved) {
  pipeline.queue("SELECT pg_try_advisory_lock(dbq_store.reservation_lock(), $1)", {queue}, {Phase::read}, reserved);
}

void queue_release(Pipeline& pipeline, QueueId queue) {
  pipeline.queue("SELECT pg_advisory_unlock(dbq_store.reservation_lock(), $1)", {queue}, {Phase::read});
}

void queue_put_sent(Pipeline& pipeline, const std::string& user, std::span<const Sent* const> run) {
  const Sent& first = *run.front();
  if (first.is_inquiry()) {
    return pipeline.queue("SELECT dbq_store.answer_inquiry($1, $2, $3, $4)",
                          {first.address.substr(inquiry_scheme.size()), user, null_if_empty(first.reply_to),
                           null_if_empty(first.correlation_id)},
                          {Phase::commit});
  }
  PutBatch batch({.expiry = first.expiry});
  if (first.is_call) batch.make_call();
  for (const Sent* sent : run) batch.add(sent->message(user));
  const bool published = first.address.starts_with(topic_scheme) || first.address.starts_with(multicast_scheme);
  Params params{first.address};
  const std::string arguments = batch.arguments(params);
  pipeline.queue(
      (published ? "SELECT dbq_store.publish_sent($1, " : "SELECT dbq_store.put_sent($1, ") + arguments + ")",
      params, {Phase::commit});
}

void queue_acknowledge(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, bool every_one) {
  pipeline.queue("SELECT dbq_store.acknowledge($1, $2, $3)", {queue, bigint_array(seqs), every_one},
                 {Phase::removal});
}

void queue_back_out(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, const std::string& error,
                    bool rejected) {
  pipeline.queue("SELECT dbq_store.back_out($1, $2, $3, $4)", {queue, bigint_array(seqs), error, rejected},
                 {Phase::removal});
}

std::optional<RemoteCommand> take_command(Connection& connection) {
  const Result row = connection.query(
      "SELECT body, sender, is_role, reply_to, correlation_id, expires_at::text FROM dbq_store.take_command()", {},
      Format::binary);
  if (row.rows() == 0) return std::nullopt;
  const auto maybe = [&](int column) {
    return row.is_null(0, column) ? std::nullopt : std::optional(row.text(0, column));
  };
  return RemoteCommand{row.text(0, 0), {row.text(0, 1), row.boolean(0, 2)}, maybe(3), maybe(4), maybe(5)};
}

void answer_command(Connection& connection, const RemoteCommand& command, const std::string& reply) {
  connection.query(
      "SELECT dbq_store.reply(dbq_store.new_content(NULL, NULL, $3, correlation_id => $2, reply_to => $1), 'ok', "
      "$4)",
      {command.reply_to, command.correlation_id, command.expires_at, Bytes{reply}});
}

}  // namespace tpmon::dbq
