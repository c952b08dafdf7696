#include "monitor/console/caller.hpp"

#include <fmt/format.h>

#include "dbq/mq/gateways.hpp"
#include "definitions/mqsc/grammar.hpp"
#include "monitor/admin/execute.hpp"
#include "monitor/admin/policy.hpp"

namespace tpmon::console {
namespace {

using mqsc::Attribute;

// These calls are MQSC commands, run as a remote one would be, and answer as runmqsc --json does.
Json run(Caller& caller, const std::string& command, const Json* roll = nullptr) {
  dbq::Connection& connection = caller.databases.manager();
  const mqsc::Statement statement{.line = 1, .text = command};
  if (command.size() > mqsc::longest_command_bytes) throw Error(Reason::usage, "the command is too long");
  dbq::Transaction transaction(connection);
  // A status display asks the gateways by NOTIFY, which would not be sent before the commit.
  dbq::Databases apart = caller.databases.another();
  admin::Session session(connection, apart, caller.user, caller.session.actor);
  session.roll = roll;
  const admin::Outcome outcome = admin::execute(session, statement);
  transaction.commit();
  return admin::to_json(statement, outcome);
}

Json insist(Caller& caller, const std::string& command) {
  Json answer = run(caller, command);
  if (answer["CompCode"] != 0) throw admin::Failure({0, answer["Reason"]}, answer["Messages"][0]);
  return answer;
}

// Nothing if the argument is empty. A choice is spelt without quotes, so it must be checked here.
std::string clause(const Caller& caller, const Attribute& attribute, const std::string& addition = "") {
  const std::string value = caller.text(attribute.name).value_or("") + addition;
  if (value.empty()) return "";
  if (!attribute.choices.empty() && std::ranges::count(attribute.choices, value) == 0)
    throw Error(Reason::usage, attribute.name + " cannot be " + value);
  return " " + mqsc::spell(attribute, value);
}

const mqsc::Form& rule_form(const char* verb) {
  return *std::ranges::find_if(mqsc::forms(),
                               [&](const mqsc::Form& form) { return form.verb == verb && form.noun == "CHLAUTH"; });
}

// Each with whether the user may start and stop it.
Json controllable(Caller& caller, const std::string& family) {
  Json objects = run(caller, "DISPLAY " + family + "(*) ALL")["Objects"];
  for (Json& object : objects) object["may_control"] = caller.session.may(family, object[family], "ctrl");
  return objects;
}

Json channels(Caller& caller) {
  // One roll call serves both displays, and its silences are shown.
  const Json gateways = dbq::call_roll(caller.databases.manager());
  Json silent = Json::array();
  for (const Json& report : gateways) {
    if (report.contains("silent")) silent.push_back(report["instance"]);
  }
  return caller.page({{"channels", controllable(caller, "CHANNEL")},
                      {"status", run(caller, "DISPLAY CHSTATUS(*) ALL", &gateways)["Objects"]},
                      {"listeners", controllable(caller, "LISTENER")},
                      {"listening", run(caller, "DISPLAY LSSTATUS(*) ALL", &gateways)["Objects"]},
                      {"silent", silent}});
}

Json rules(Caller& caller) {
  caller.session.demand("QMGR", "", "dsp");
  const Json shown = run(caller, "DISPLAY CHLAUTH(" + mqsc::in_quotes(caller.words().value_or("") + "*") + ") ALL");
  Json answer = caller.paging().cut(shown["Objects"]);
  answer["revision"] = dbq::object_revision(caller.databases.manager());
  answer["disabled"] = std::ranges::any_of(
      shown["Messages"], [](const Json& each) { return each.get<std::string>().starts_with("AMQ8898"); });
  return caller.page(std::move(answer));
}

// A channel's first list of users to block hides the wider one that applied to it, so it takes over that one's
// entries.
std::string inherited_entries(Caller& caller) {
  if (caller.text("TYPE") != "BLOCKUSER" || caller.text("ACTION") == "REMOVE" || caller.text("WARN") == "YES" ||
      caller.text("inherit") == "no" || caller.text("USERLIST").value_or("").empty())
    return {};
  const auto entries = admin::inherited_blocks(caller.databases.manager(), caller.required("CHLAUTH"));
  return entries.empty() ? "" : fmt::format(",{}", fmt::join(entries, ","));
}

Json set_rule(Caller& caller) {
  std::string command = "SET CHLAUTH(" + mqsc::in_quotes(caller.required("CHLAUTH")) + ")";
  for (const Attribute& each : rule_form("SET").options) command += clause(caller, each);
  for (const Attribute& each : mqsc::rule_attributes()) {
    if (each.effect == Attribute::Effect::acts)
      command += clause(caller, each, each.name == "USERLIST" ? inherited_entries(caller) : "");
  }
  return insist(caller, command);
}

Json check(Caller& caller) {
  std::string command = "DISPLAY CHLAUTH(" + mqsc::in_quotes(caller.required("CHLAUTH")) + ") MATCH(RUNCHECK)";
  for (const char* name : {"ADDRESS", "SSLPEER", "SSLCERTI"}) command += clause(caller, {name});
  // A client need not give a user.
  const std::string manager = clause(caller, {"QMNAME"});
  const std::string user = caller.text("CLNTUSER").value_or("");
  if (manager.empty() || !user.empty()) command += " CLNTUSER(" + mqsc::in_quotes(user) + ")";
  return insist(caller, command + manager);
}

// For a channel or a listener.
Json switch_object(Caller& caller, const std::string& verb) {
  const bool is_listener = caller.text("listener").has_value();
  return insist(caller, verb + (is_listener ? " LISTENER(" : " CHANNEL(") +
                            mqsc::in_quotes(caller.required(is_listener ? "listener" : "channel")) + ")");
}

}  // namespace

Calls mqsc_calls() {
  return {{"channels", channels},
          {"rules", rules},
          {"set_rule", set_rule},
          {"check", check},
          {"start_object", [](Caller& caller) { return switch_object(caller, "START"); }},
          {"stop_object", [](Caller& caller) { return switch_object(caller, "STOP"); }}};
}

}  // namespace tpmon::console
