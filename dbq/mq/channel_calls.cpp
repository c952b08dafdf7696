#include "dbq/mq/channel_calls.hpp"

#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "dbq/mq/objects.hpp"

namespace tpmon::dbq {

std::vector<OpenQueue> open_address(Connection& connection, const std::string& user, const std::string& address,
                                    const std::string& access) {
  const Result rows = connection.recurring("SELECT * FROM dbq_store.open_address($1, $2, $3) WHERE id IS NOT NULL",
                                           {user, address, access});
  std::vector<OpenQueue> queues(rows.rows());
  for (int row = 0; row < rows.rows(); ++row)
    queues[row] = {rows.as<QueueId>(row, 0), rows.text(row, 1), rows.boolean(row, 2), rows.text(row, 3),
                   rows.boolean(row, 4)};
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

void leave_temporary_queue(Connection& connection, QueueId queue) {
  connection.recurring("SELECT dbq_store.leave_temporary_queue($1)", {queue});
}

bool claim_container(Connection& connection, const SoleContainer& container) {
  return connection
      .recurring("SELECT dbq_store.claim_container($1, $2, $3)",
                 {Bytes{container.id}, container.gateway, container.connection})
      .boolean();
}

void release_container(Connection& connection, const SoleContainer& container) {
  connection.recurring(
      "DELETE FROM dbq_store.sole_container WHERE (digest, gateway, connection) = (sha256($1), $2, $3)",
      {Bytes{container.id}, container.gateway, container.connection});
}

std::vector<Seq> select_next(Connection& connection, QueueId queue, Selection& selection) {
  const selector::Selector& selector = selection.selector;
  const Result row = connection.recurring(
      "SELECT array_to_string(chosen, ' '), rest, saw_all, clear_through, revision"
      " FROM dbq_store.select_next($1, $2::int8multirange + dbq_store.to_ranges(ARRAY(SELECT DISTINCT "
      "unnest($3::bigint[]))), $4, $5, $6)",
      {queue, selection.unseen, bigint_array(selection.returned), selector.predicate,
       text_array(selector.ids.correlation_ids), text_array(selector.ids.message_ids)});
  selection.unseen = row.text(0, 1);
  selection.returned.clear();
  selection.saw_all = row.boolean(0, 2);
  selection.clear_through = row.is_null(0, 3) ? std::nullopt : std::optional(row.integer(0, 3));
  selection.revision = row.integer(0, 4);
  std::vector<Seq> chosen;
  for (const std::string& number : split(row.bytes(0, 0), ' ')) chosen.push_back(std::stoll(number));
  return chosen;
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

void queue_put_sent(Pipeline& pipeline, const Author& author, std::span<const Sent* const> run, Result* fan_out) {
  const std::string& user = author.user;
  const Sent& first = *run.front();
  if (first.is_inquiry()) {
    return pipeline.queue("SELECT dbq_store.answer_inquiry($1, $2, $3, $4)",
                          {first.address.substr(inquiry_scheme.size()), user, null_if_empty(first.reply_to),
                           null_if_empty(first.correlation_id)},
                          {Phase::commit});
  }
  PutBatch batch(first.timing);
  if (first.is_call) batch.make_call();
  for (const Sent* sent : run) batch.add(sent->message(user));
  Params params{first.address};
  if (first.is_publication()) params.emplace_back(author.container);
  std::string arguments = batch.arguments(params);
  if (first.timing.delay) {
    params.emplace_back(first.timing.delay);
    arguments += ", due => clock_timestamp() + $" + std::to_string(params.size()) + "::interval";
  }
  pipeline.queue(
      (first.is_publication() ? "SELECT dbq_store.publish_sent($1, $2, " : "SELECT dbq_store.put_sent($1, ") +
          arguments + ")",
      params, {Phase::commit}, fan_out);
}

void queue_acknowledge(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, bool every_one) {
  pipeline.queue("SELECT dbq_store.acknowledge($1, $2, $3)", {queue, bigint_array(seqs), every_one},
                 {Phase::removal});
}

void queue_back_out(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, const std::string& error,
                    const char* how, const std::string& annotations) {
  pipeline.queue("SELECT dbq_store.back_out($1, $2, $3, $4, $5)",
                 {queue, bigint_array(seqs), error, how, null_if_empty(annotations)}, {Phase::removal});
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
