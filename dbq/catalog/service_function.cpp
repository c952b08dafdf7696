#include "dbq/catalog/service_function.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sqlstates.hpp"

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

Function find_function(Connection& connection, const std::string& name) {
  Result rows;
  try {
    rows = connection.query("SELECT * FROM dbq_store.service_functions($1)", {name});
  } catch (const Error& error) {
    if (error.sqlstate() != sqlstate_of("invalid_parameter")) throw;
    throw Error(Reason::definitions, fmt::format("'{}' is not the name of a SQL function", name),
                "Write SCHEMA.NAME, with no parentheses.");
  }
  if (rows.rows() == 0) {
    throw Error(Reason::definitions, fmt::format("function {} does not exist in the queue's database", name),
                "Create it there, or list its file under setup in the definitions.");
  }
  if (!rows.is_null(0, 6)) {
    throw Error(Reason::definitions,
                fmt::format("{} belongs to role {}, and stands in a schema where any role may create functions",
                            rows.text(0, 5), rows.text(0, 6)),
                "If it is the service, give it to the monitor's role, or revoke CREATE on the schema from PUBLIC.");
  }
  if (rows.is_null(0, 1)) {
    throw Error(Reason::definitions, fmt::format("{} cannot be a service", rows.text(0, 5)),
                "A service is a function of one text, bytea, jsonb or dbq.message that returns one value or void, "
                "or of an array of these that returns an array or void.");
  }
  if (rows.rows() > 1 && !rows.is_null(1, 1) && rows.is_null(1, 6)) {
    throw Error(Reason::definitions,
                fmt::format("both {} and {} could be the service", rows.text(0, 5), rows.text(1, 5)),
                "Drop or rename one of them.");
  }
  return {rows.text(0, 0), static_cast<Function::Takes>(rows.integer(0, 1) - 1), rows.boolean(0, 2),
          rows.boolean(0, 3), rows.boolean(0, 4)};
}

void check_role(Connection& connection, const std::string& role) {
  const Result found = connection.query(
      "SELECT pg_has_role(session_user, oid, CASE WHEN current_setting('server_version_num')::integer >= 160000"
      " THEN 'SET' ELSE 'MEMBER' END), oid::regrole, quote_ident(session_user) FROM pg_roles WHERE rolname::text = "
      "$1",
      {role});
  if (found.rows() == 0) {
    throw Error(Reason::definitions, fmt::format("role {} does not exist", role),
                "Create it, and grant it to the monitor's role.");
  }
  if (!found.boolean()) {
    throw Error(Reason::definitions, fmt::format("the monitor may not take role {}", role),
                fmt::format("Run GRANT {} TO {}.", found.text(0, 1), found.text(0, 2)));
  }
}

FunctionCall::FunctionCall(Function function) : function_(std::move(function)) {
  const std::string call = fmt::format("{}({})", function_.name, argument(function_));
  // The result is not wanted here, and may be large.
  plain_ = fmt::format("SELECT pg_catalog.pg_column_size({})", call);
  const int next = function_.takes == Takes::message ? 4 : 2;
  const char* type = function_.replies_bytes ? "bytea" : "text";
  std::string replies =
      fmt::format(function_.takes_batch ? fmt::runtime("{}::{}[]") : fmt::runtime("ARRAY[{}::{}]"), call, type);
  // A call gets an empty reply from a function that gives none.
  if (!function_.replies) replies = "NULL::bytea[]";
  replying_ = fmt::format("SELECT dbq.reply_all_as_monitor(${}, ${}, {}){}", next, next + 1, replies,
                          function_.replies ? "" : " FROM " + call);
  if (!function_.takes_batch)
    replies = function_.replies_bytes ? call : fmt::format("pg_catalog.convert_to({}::text, 'UTF8')", call);
  keeping_ = fmt::format("SELECT dbq.keep_{}_as_monitor(${}, ${}, {})", function_.takes_batch ? "replies" : "reply",
                         next, next + 1, replies);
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
  if (std::ranges::any_of(messages, [&](const Message& each) { return replies_to(each); })) {
    params.insert(params.end(), {source.id, seqs});
    return pipeline.queue(replying_, params, purpose);
  }
  if (!function_.replies || std::ranges::none_of(messages, &Message::wants_reply))
    return pipeline.queue(plain_, params, purpose);
  Array jobs(Array::Of::bigint);
  Array records(Array::Of::bigint);
  for (const Message& each : messages) {
    each.result_job ? jobs.add(static_cast<std::int64_t>(*each.result_job)) : jobs.add_null();
    records.add(each.record);
  }
  if (function_.takes_batch) {
    params.insert(params.end(), {jobs, records});
  } else {
    params.insert(params.end(), {messages.front().result_job, messages.front().record});
  }
  pipeline.queue(keeping_, params, purpose);
}

}  // namespace tpmon::dbq
