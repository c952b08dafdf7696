#include "dbq/queue/service_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/values.hpp"

namespace tpmon::dbq {
namespace {

// Its rows are those of `statement`. The line end closes any comment.
std::string as_common_table(std::string_view sql, std::string_view columns = {}) {
  return fmt::format("WITH statement{} AS ({}\n) ", columns, sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1));
}

// An expression for the bytes of its first value, which rejects the message if it has no row.
std::string first_value_or_reject(Params& params, const char* why) {
  params.emplace_back(why);
  return fmt::format("dbq.first_or_reject_as_monitor(pg_catalog.array_agg(value::pg_catalog.text), ${})",
                     params.size());
}

}  // namespace

void queue_time_limit(Pipeline& pipeline, std::chrono::milliseconds limit) {
  pipeline.queue("SELECT pg_catalog.set_config('statement_timeout', $1, true)",
                 {std::min<std::int64_t>(limit.count(), INT32_MAX)}, {Phase::read});
}

// A table with no index is still scanned, at a cost so high that it would set off the JIT compiler.
void queue_index_preference(Pipeline& pipeline) {
  pipeline.queue(
      "SELECT pg_catalog.set_config('enable_seqscan', 'off', true), pg_catalog.set_config('jit', 'off', true)", {},
      {Phase::read});
}

void queue_role(Pipeline& pipeline, const std::string& role) {
  pipeline.queue("SELECT pg_catalog.set_config('role', $1, true)", {role}, {Phase::setup});
}

std::string current_xid(Pipeline& pipeline) {
  return pipeline.connection().query("SELECT pg_catalog.pg_current_xact_id()").text();
}

void queue_put(Pipeline& pipeline, const Purpose& purpose, const Target& target, const Message& message,
               const Timing& timing, Result* result) {
  if (target.is_topic) {
    return pipeline.queue("SELECT dbq.publish($1, $2::bytea, $3, $4, $5, $6, $7, $8)",
                          {target.name, Bytes{message.body}, message.key, message.dedup, timing.expiry,
                           message.reply_to, message.correlation_id, message.properties},
                          purpose);
  }
  pipeline.queue(target.is_group ? "SELECT dbq.put_group($1, $2::bytea, $3, $4, $5, $6, $7, $8, $9, $10)"
                                 : "SELECT dbq.put($1, $2::bytea, $3, $4, $5, $6, $7, $8, $9, $10)",
                 {target.name, Bytes{message.body}, message.key, message.dedup, timing.delay, timing.expiry,
                  message.reply_to, message.correlation_id, message.properties, timing.due_param()},
                 purpose, result);
}

bool cancel_delayed(Pipeline& pipeline, const Purpose& purpose, const std::string& target, const char* dedup) {
  Result cancelled;
  pipeline.queue("SELECT dbq.cancel($1::pg_catalog.text, $2::pg_catalog.text)", {target, dedup}, purpose,
                 &cancelled);
  pipeline.flush();
  return cancelled.boolean();
}

void queue_reply(Pipeline& pipeline, const Purpose& purpose, const Message& request, const Message& reply,
                 const char* status) {
  if (!request.wants_reply()) return;
  if (!request.needs_full_reply())
    return pipeline.queue("SELECT dbq.keep_reply_as_monitor($1, $2, $3)",
                          {request.result_job, request.record, Bytes{reply.body}}, purpose);
  pipeline.queue("SELECT dbq.reply_as_monitor($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                 {request.reply_to, request.correlation_id, request.expires_at, request.trace_context, request.call,
                  request.result_job, request.record, status, Bytes{reply.body}, reply.properties,
                  request.reply_kept_by, request.id},
                 purpose);
}

void queue_trace_context(Pipeline& pipeline, const char* context) {
  pipeline.queue("SELECT dbq.continue_trace($1)", {context}, {Phase::setup});
}

std::optional<std::string> call_function(Pipeline& pipeline, const Purpose& purpose, const std::string& service,
                                         const Source& source, const Message& message) {
  Result reply;
  pipeline.queue(
      "SELECT dbq.call($1, $2::bytea, ROW($3, $4, $5, NULL, $6, $7, $8, $9, $10, $11,"
      " $12, $13, $14, $15, $16)::dbq.message)",
      {service, Bytes{message.body}, message.id, source.name, message.seq, message.key, message.dedup,
       message.correlation_id, message.reply_to, message.sender, format_time(message.put_at), message.rollbacks + 1,
       message.job, message.job == nullptr ? Param(std::nullopt) : Param(message.record), message.topic,
       message.properties},
      purpose, &reply, Format::binary);
  pipeline.flush();
  return reply.is_null(0, 0) ? std::nullopt : std::optional(reply.text());
}

void queue_get(Pipeline& pipeline, const Purpose& purpose, const std::string& queue, std::size_t room,
               Result* result) {
  pipeline.queue("SELECT * FROM dbq.get_fitting_as(current_user COLLATE pg_catalog.\"default\", $1, $2)",
                 {queue, std::min(room, longest_body_bytes)}, purpose, result, Format::binary);
}

void queue_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                     const char* why) {
  params.emplace_back(why);
  pipeline.queue(as_common_table(sql) +
                     fmt::format("SELECT dbq.reject(${}) FROM statement HAVING pg_catalog.count(*) = 0::bigint",
                                 params.size()),
                 params, purpose);
}

void queue_reply_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                           const char* why, const Message& request, const char* properties) {
  const std::string body = first_value_or_reject(params, why);
  const std::size_t next = params.size() + 1;
  params.insert(params.end(), {request.result_job, request.record});
  std::string reply = fmt::format("dbq.keep_reply_as_monitor(${}, ${}, {})", next, next + 1, body);
  if (request.needs_full_reply()) {
    params.insert(params.end(),
                  {request.reply_to, request.correlation_id, request.expires_at, request.trace_context,
                   request.call, properties, request.reply_kept_by, request.id});
    reply =
        fmt::format("dbq.reply_as_monitor(${}, ${}, ${}, ${}, ${}, ${}, ${}, 'ok', {}, ${}, ${}, ${})", next + 2,
                    next + 3, next + 4, next + 5, next + 6, next, next + 1, body, next + 7, next + 8, next + 9);
  }
  pipeline.queue(as_common_table(sql, "(value)") + "SELECT " + reply + " FROM statement", params, purpose);
}

std::string value_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                            const char* why) {
  const std::string statement =
      as_common_table(sql, "(value)") + "SELECT " + first_value_or_reject(params, why) + " FROM statement";
  Result value;
  pipeline.queue(statement, params, purpose, &value, Format::binary);
  pipeline.flush();
  return value.text();
}

}  // namespace tpmon::dbq
