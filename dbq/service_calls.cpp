#include "dbq/service_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tpmon::dbq {
namespace {

using Takes = Function::Takes;

// The function's argument. $1 is the body or the bodies, or for dbq.message the numbers.
// Text goes in binary form, in which the server checks its encoding.
std::string argument(const Function& function) {
  // An earlier message of the batch may have set client_encoding.
  const std::string text = R"(pg_catalog.convert_from($1, 'UTF8') COLLATE pg_catalog."default")";
  switch (function.takes) {
    case Takes::bytea: return function.takes_batch ? "$1::bytea[]" : "$1::bytea";
    case Takes::text: return function.takes_batch ? "$1::text[]" : text;
    case Takes::jsonb: return function.takes_batch ? "$1::text[]::jsonb[]" : "(" + text + ")::jsonb";
    default:
      return function.takes_batch ? "dbq.messages_as_monitor($2, $3, $1)"
                                  : "(dbq.messages_as_monitor($2, $3, $1))[1]";
  }
}

}  // namespace

void queue_put(Pipeline& pipeline, const Purpose& purpose, const Target& target, std::string_view body,
               const PutOptions& options) {
  if (target.is_topic) {
    return pipeline.queue("SELECT dbq.publish($1, $2::bytea, $3, $4, $5, $6, $7)",
                          {target.name, Bytes{body}, options.key, options.dedup, options.expiry, options.reply_to,
                           options.correlation_id},
                          purpose);
  }
  pipeline.queue(target.is_group ? "SELECT dbq.put_group($1, $2::bytea, $3, $4, $5, $6, $7, $8)"
                                 : "SELECT dbq.put($1, $2::bytea, $3, $4, $5, $6, $7, $8)",
                 {target.name, Bytes{body}, options.key, options.dedup, options.delay, options.expiry,
                  options.reply_to, options.correlation_id},
                 purpose);
}

void queue_reply(Pipeline& pipeline, const Purpose& purpose, const Message& request, std::string_view body) {
  if (request.reply_to == nullptr) return;
  pipeline.queue("SELECT dbq.reply_as_monitor($1, $2, $3, $4)",
                 {request.reply_to, request.correlation_id, request.expires_at, Bytes{body}}, purpose);
}

void queue_get(Pipeline& pipeline, const Purpose& purpose, const std::string& queue, std::size_t room,
               Result* result) {
  pipeline.queue("SELECT * FROM dbq.get_fitting_as(current_user, $1, $2)",
                 {queue, std::min(room, longest_body_bytes)}, purpose, result, Format::binary);
}

void queue_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                     const char* why) {
  params.emplace_back(why);
  // The line end closes any comment.
  pipeline.queue(
      fmt::format(
          "WITH statement AS ({}\n) SELECT dbq.reject(${}) FROM statement HAVING pg_catalog.count(*) = 0::bigint",
          sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1), params.size()),
      params, purpose);
}

FunctionCall::FunctionCall(Function function) : function_(std::move(function)) {
  const std::string call = fmt::format("{}({})", function_.name, argument(function_));
  // The result is not wanted here, and may be large.
  plain_ = fmt::format("SELECT pg_catalog.pg_column_size({})", call);
  const int next = function_.takes == Takes::message ? 4 : 2;
  replying_ =
      fmt::format(function_.takes_batch ? fmt::runtime("SELECT dbq.reply_all_as_monitor(${}, ${}, {}::{}[])")
                                        : fmt::runtime("SELECT dbq.reply_all_as_monitor(${}, ${}, ARRAY[{}::{}])"),
                  next, next + 1, call, function_.replies_bytes ? "bytea" : "text");
}

std::string FunctionCall::version(Connection& connection, const std::optional<std::string>& role) const {
  return connection
      .query("SELECT dbq_store.callable_version($1, CASE $2 WHEN '' THEN current_user::text ELSE $2 END)",
             {function_.name, role})
      .text();
}

void FunctionCall::queue(Pipeline& pipeline, const Purpose& purpose, const Source& source,
                         std::span<const Message> messages) const {
  const Array seqs = seqs_of(messages);
  Array bodies(function_.takes == Takes::bytea ? Array::Of::bytea : Array::Of::text);
  Params params;
  if (function_.takes == Takes::message) {
    params = {seqs, source.id, source.name};
  } else if (function_.takes_batch) {
    for (const Message& message : messages) bodies.add(message.body);
    params = {bodies};
  } else {
    params = {Bytes{messages.front().body}};
  }
  const bool replying = function_.replies &&
                        std::ranges::any_of(messages, [](const Message& each) { return each.reply_to != nullptr; });
  if (replying) params.insert(params.end(), {source.id, seqs});
  pipeline.queue(replying ? replying_ : plain_, params, purpose);
}

}  // namespace tpmon::dbq
