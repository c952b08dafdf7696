#include "monitor/admin/execute.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/amqp/mq_reason.hpp"
#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

using Status = Outcome::Status;

struct Handler {
  void (*run)(Session&, const Command&);
  void (*check)(const Command&) = nullptr;
};

void ping(Session& session, const Command& /*command*/) {
  session.say(amq::manager_pinged, "Ping queue manager command complete");
}

void refuse_policy(const Command& /*command*/) {
  throw Failure(failures::bad_value,
                "tpmon has no message policies, and ignoring one would leave messages unprotected");
}

Handler handler_of(const Command& command) {
  static const std::map<std::string, Handler> handlers{
      {"DEFINE", {define_object, check_object}},
      {"ALTER", {alter_object, check_object}},
      {"DELETE", {delete_object}},
      {"DISPLAY", {display_objects}},
      {"CLEAR", {clear_queue}},
      {"START", {start_or_stop}},
      {"STOP", {start_or_stop}},
      {"REFRESH", {refresh_security}},
      {"PING", {ping}},
      {"PING CHANNEL", {ping_channel}},
      {"RESET", {reset_channel}},
      {"RESOLVE", {resolve_channel}},
      {"DISPLAY QCLUSTER", {display_cluster_queues}},
      {"DISPLAY CLUSQMGR", {display_cluster_managers}},
      {"DISPLAY TPSTATUS", {display_topic_status}},
      {"DISPLAY SBSTATUS", {display_subscription_status}},
      {"DISPLAY QSTATUS", {display_queue_status}},
      {"DISPLAY CHSTATUS", {display_channel_status}},
      {"DISPLAY CONN", {display_connections}},
      {"DISPLAY SVSTATUS", {display_service_status}},
      {"DISPLAY LSSTATUS", {display_listener_status}},
      {"DISPLAY QMSTATUS", {display_manager_status}},
      {"SET CHLAUTH", {set_rule, check_rule}},
      {"DISPLAY CHLAUTH", {display_rules}},
      {"SET AUTHREC", {change_authority, check_authority}},
      {"DELETE AUTHREC", {change_authority, check_authority}},
      {"DISPLAY AUTHREC", {display_authorities}},
      {"DISPLAY ENTAUTH", {display_entity}},
      {"SET POLICY", {nullptr, refuse_policy}},
  };
  const auto particular = handlers.find(command.verb() + " " + command.noun());
  return particular == handlers.end() ? handlers.at(command.verb()) : particular->second;
}

Failure as_failure(const Error& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return *failure;
  const std::string text = error.what() + (error.hint().empty() ? "" : ". " + error.hint());
  if (error.sqlstate() == sqlstate_of("not_empty")) return {failures::not_empty, text};
  if (error.sqlstate() == sqlstate_of("in_doubt")) return {failures::in_doubt, text};
  if (error.sqlstate() == sqlstate_of("in_use") || error.reason() == Reason::not_yet)
    return {failures::in_use, text};
  if (error.sqlstate() == sqlstate_of("unknown_name")) return {failures::not_found, text};
  if (error.sqlstate() >= sqlstate_of("subscribing_inhibited") &&
      error.sqlstate() <= sqlstate_of("subscription_exists"))
    return {{failures::command_failed.message, static_cast<int>(refusal_for(error).reason)},
            refusal_for(error).describe() + text.substr(std::strlen(error.what()))};
  return error.reason() == Reason::usage ? Failure(failures::bad_value, text)
                                         : Failure(failures::command_failed, text);
}

// Parses and checks the statement, and hands the command on.
template <class Run>
Outcome attempt(const mqsc::Statement& statement, Run run) {
  Command command;
  try {
    if (!statement.problem.empty()) throw Error(Reason::usage, statement.problem);
    command = mqsc::parse(statement.text);
    if (!is_utf8(statement.text)) throw Error(Reason::usage, "a quoted text is not UTF-8");
  } catch (const Error& error) {
    if (error.reason() == Reason::refused)
      return {Status::failed,
              failures::not_offered.reason,
              {{fmt::format("AMQ{}E", failures::not_offered.message), error.what()}}};
    return {Status::syntax_error,
            failures::command_failed.reason,
            {{"AMQ8405E", fmt::format("Syntax error on line {}: {}", statement.line, error.what())}}};
  }
  try {
    const Handler handler = handler_of(command);
    if (handler.check != nullptr) handler.check(command);
    return {Status::done, 0, run(handler, command)};
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) throw;
    const Failure failure = as_failure(error);
    return {Status::failed, failure.code, {{fmt::format("AMQ{}E", failure.number), failure.what()}}};
  }
}

}  // namespace

Outcome verify(const mqsc::Statement& statement) {
  return attempt(statement, [](const Handler&, const Command&) { return std::vector<Response>{}; });
}

Outcome execute(Session& session, const mqsc::Statement& statement) {
  return attempt(statement, [&](const Handler& handler, const Command& command) {
    session.responses.clear();
    session.afterwards = nullptr;
    const bool changes = command.verb() != "DISPLAY" && command.verb() != "PING";
    const auto work = [&] {
      if (changes) dbq::begin_change(session.connection);
      handler.run(session, command);
      const mqsc::Kind* kind = mqsc::find_kind(command.noun());
      if (changes) {
        dbq::record_change(session.connection, session.actor,
                           kind != nullptr && kind->family == "QUEUE" ? command.name : "",
                           std::string(trim(statement.text)));
      }
    };
    if (session.is_remote()) {
      dbq::in_savepoint(session.connection, work);
      if (session.afterwards)
        session.note("the monitors act on it after this reply; their logs and the status displays show the result");
    } else if (changes) {
      dbq::Transaction transaction(session.connection);
      work();
      transaction.commit();
      if (std::exchange(session.queue_state_changed, false)) dbq::announce(session.connection);
      if (session.afterwards) session.afterwards();
    } else {
      work();
    }
    return std::move(session.responses);
  });
}

// Two fields to a line where they fit, as MQ prints them.
std::string to_lines(const Response& response) {
  constexpr std::size_t column = 40;
  const bool ended = response.text.ends_with('.');
  std::string lines = fmt::format("{}: {}{}\n", response.id.empty() ? "Note" : response.id,
                                  printable(response.text), ended ? "" : ".");
  std::string line;
  for (const Field& field : response.fields) {
    const std::string text = printable(
        field.is_word ? field.value : field.keyword + "(" + (field.value.empty() ? " " : field.value) + ")");
    if (!line.empty() && (line.size() >= column || text.size() >= column))
      lines += "   " + std::exchange(line, "") + "\n";
    line = line.empty() ? text : fmt::format("{:<{}}{}", line, column, text);
  }
  return line.empty() ? lines : lines + "   " + line + "\n";
}

Json to_json(const mqsc::Statement& statement, const Outcome& outcome) {
  Json json{{"Command", trim(statement.text)},
            {"CompCode", outcome.status == Status::done ? 0 : 2},
            {"Reason", outcome.reason},
            {"Messages", Json::array()},
            {"Objects", Json::array()}};
  for (const Response& response : outcome.responses) {
    if (response.fields.empty()) {
      json["Messages"].push_back((response.id.empty() ? "Note" : response.id) + ": " + response.text);
      continue;
    }
    Json& object = json["Objects"].emplace_back();
    for (const Field& field : response.fields)
      object[field.keyword] = field.is_number ? Json(std::stoll(field.value)) : Json(field.value);
  }
  return json;
}

}  // namespace tpmon::admin
