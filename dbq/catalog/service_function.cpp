#include "dbq/catalog/service_function.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sqlstates.hpp"

namespace tpmon::dbq {
namespace {

using Takes = Function::Takes;

// The argument of a function of one message. Text goes in binary form, in which the server checks its encoding.
std::string argument_from(const std::string& value, Takes takes) {
  // An earlier message of the batch may have set client_encoding.
  const std::string text = "pg_catalog.convert_from(" + value + R"(, 'UTF8') COLLATE pg_catalog."default")";
  return takes == Takes::text ? text : takes == Takes::jsonb ? "(" + text + ")::jsonb" : value;
}

// $1 is the body or the bodies, or for dbq.message the numbers.
constexpr const char* numbered_messages = "dbq.messages_as_monitor($2, $3, $1)";

std::string argument(const Function& function) {
  if (function.takes == Takes::message)
    return function.takes_batch ? numbered_messages : fmt::format("({})[1]", numbered_messages);
  if (!function.takes_batch) return argument_from("$1::bytea", function.takes);
  return function.takes == Takes::bytea  ? "$1::bytea[]"
         : function.takes == Takes::text ? "$1::text[]"
                                         : "$1::text[]::jsonb[]";
}

// Where the messages' replies are to be kept.
struct ResultPlaces {
  explicit ResultPlaces(std::span<const Message> messages) {
    for (const Message& each : messages) {
      each.result_job ? jobs.add(static_cast<std::int64_t>(*each.result_job)) : jobs.add_null();
      records.add(each.record);
    }
  }

  Array jobs{Array::Of::bigint};
  Array records{Array::Of::bigint};
};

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
  return {rows.text(0, 0),    static_cast<Function::Takes>(rows.integer(0, 1) - 1),
          rows.boolean(0, 2), rows.boolean(0, 3),
          rows.boolean(0, 4), rows.boolean(0, 8)};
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
  const auto as_bytes = [&](const std::string& result) {
    return function_.replies_bytes ? result : fmt::format("pg_catalog.convert_to({}::text, 'UTF8')", result);
  };
  keeping_ = fmt::format("SELECT dbq.keep_{}_as_monitor(${}, ${}, {})", function_.takes_batch ? "replies" : "reply",
                         next, next + 1, function_.takes_batch ? replies : as_bytes(call));

  const std::string each_call = fmt::format("{}({})", function_.name, argument_from("each.given", function_.takes));
  const std::string given =
      fmt::format("pg_catalog.unnest({})", function_.takes == Takes::message ? numbered_messages : "$1::bytea[]");
  plain_in_a_row_ =
      fmt::format("SELECT pg_catalog.pg_column_size({}) FROM (SELECT {}) each(given)", each_call, given);
  keeping_in_a_row_ = fmt::format(
      "SELECT CASE WHEN each.job IS NULL THEN pg_catalog.pg_column_size({0})"
      " ELSE pg_catalog.pg_column_size(dbq.keep_reply_as_monitor(each.job::integer, each.record, {1})) END"
      " FROM (SELECT {2}, pg_catalog.unnest(${3}::bigint[]), pg_catalog.unnest(${4}::bigint[])) each(given, job, "
      "record)",
      each_call, as_bytes(each_call), given, next, next + 1);
}

std::string FunctionCall::version(Connection& connection, const std::optional<std::string>& role) const {
  return connection
      .query("SELECT dbq_store.callable_version($1, CASE $2 WHEN '' THEN current_user::text ELSE $2 END)",
             {function_.name, role})
      .text();
}

// An inlined function would read with the statement's snapshot, and miss what the messages before had written.
std::size_t FunctionCall::most_in_a_row(std::span<const Message> messages) const {
  if (function_.may_be_inlined) return 1;
  const auto end = std::ranges::find_if(messages, [&](const Message& each) { return replies_to(each); });
  return std::max<std::size_t>(1, end - messages.begin());
}

// `values` holds what the first of them refers to.
Params FunctionCall::arguments(const Source& source, std::span<const Message> messages, Array& values) const {
  if (function_.takes == Takes::message) {
    values = seqs_of(messages);
    return {values, source.id, source.name};
  }
  if (!function_.takes_batch && messages.size() == 1) return {Bytes{messages.front().body}};
  if (function_.takes_batch && function_.takes != Takes::bytea) values = Array(Array::Of::text);
  for (const Message& message : messages) values.add(message.body);
  return {values};
}

bool FunctionCall::keeps_replies(std::span<const Message> messages) const {
  return function_.replies && std::ranges::any_of(messages, &Message::wants_reply);
}

void FunctionCall::queue_in_a_row(Pipeline& pipeline, std::size_t place, const Source& source,
                                  std::span<const Message> messages) const {
  const Purpose purpose{Phase::service, place, true};
  Array values(Array::Of::bytea);
  Params params = arguments(source, messages, values);
  if (!keeps_replies(messages)) return pipeline.queue(plain_in_a_row_, params, purpose);
  const ResultPlaces places(messages);
  params.insert(params.end(), {places.jobs, places.records});
  pipeline.queue(keeping_in_a_row_, params, purpose);
}

void FunctionCall::queue(Pipeline& pipeline, std::size_t place, const Source& source,
                         std::span<const Message> messages) const {
  if (messages.size() > 1 && !function_.takes_batch) return queue_in_a_row(pipeline, place, source, messages);
  const Purpose purpose{Phase::service, messages.size() == 1 ? std::optional(place) : std::nullopt};
  Array values(Array::Of::bytea);
  Params params = arguments(source, messages, values);
  if (std::ranges::any_of(messages, [&](const Message& each) { return replies_to(each); })) {
    const Array seqs = seqs_of(messages);
    params.insert(params.end(), {source.id, seqs});
    return pipeline.queue(replying_, params, purpose);
  }
  if (!keeps_replies(messages)) return pipeline.queue(plain_, params, purpose);
  const ResultPlaces places(messages);
  if (function_.takes_batch) {
    params.insert(params.end(), {places.jobs, places.records});
  } else {
    params.insert(params.end(), {messages.front().result_job, messages.front().record});
  }
  pipeline.queue(keeping_, params, purpose);
}

}  // namespace tpmon::dbq
