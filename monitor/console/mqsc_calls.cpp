#include "monitor/console/caller.hpp"

#include "definitions/mqsc/grammar.hpp"
#include "monitor/admin/execute.hpp"

namespace tpmon::console {
namespace {

using mqsc::Attribute;

// These calls are MQSC commands, run as a remote one would be, and answer as runmqsc --json does.
Json run(Caller& caller, const std::string& command) {
  dbq::Connection& connection = caller.databases.manager();
  const mqsc::Statement statement{.line = 1, .text = command};
  if (command.size() > mqsc::longest_command_bytes) throw Error(Reason::usage, "the command is too long");
  dbq::Transaction transaction(connection);
  // A status display asks the gateways by NOTIFY, which would not be sent before the commit.
  dbq::Databases apart = caller.databases.another();
  admin::Session session(connection, apart, caller.user, caller.session.actor);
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
std::string clause(const Caller& caller, const Attribute& attribute) {
  const std::string value = caller.text(attribute.name).value_or("");
  if (value.empty()) return "";
  if (!attribute.choices.empty() && std::ranges::count(attribute.choices, value) == 0)
    throw Error(Reason::usage, attribute.name + " cannot be " + value);
  return " " + mqsc::spell(attribute, value);
}

const mqsc::Form& rule_form(const char* verb) {
  return *std::ranges::find_if(mqsc::forms(),
                               [&](const mqsc::Form& form) { return form.verb == verb && form.noun == "CHLAUTH"; });
}

Json channels(Caller& caller) {
  return {{"channels", run(caller, "DISPLAY CHANNEL(*) ALL")["Objects"]},
          {"status", run(caller, "DISPLAY CHSTATUS(*) ALL")["Objects"]},
          {"listeners", run(caller, "DISPLAY LSSTATUS(*) ALL")["Objects"]}};
}

Json rules(Caller& caller) {
  constexpr std::size_t most_shown = 500;
  caller.session.demand("QMGR", "", "dsp");
  Json answer =
      run(caller, "DISPLAY CHLAUTH(" + mqsc::in_quotes(caller.text("filter").value_or("") + "*") + ") ALL");
  answer["Count"] = answer["Objects"].size();
  answer["Objects"].get_ref<Json::array_t&>().resize(std::min(answer["Objects"].size(), most_shown));
  return answer;
}

Json set_rule(Caller& caller) {
  std::string command = "SET CHLAUTH(" + mqsc::in_quotes(caller.required("CHLAUTH")) + ")";
  for (const Attribute& each : rule_form("SET").options) command += clause(caller, each);
  for (const Attribute& each : mqsc::rule_attributes()) {
    if (each.effect == Attribute::Effect::acts) command += clause(caller, each);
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

Json switch_channel(Caller& caller, const std::string& verb) {
  return insist(caller, verb + " CHANNEL(" + mqsc::in_quotes(caller.required("channel")) + ")");
}

}  // namespace

Calls mqsc_calls() {
  return {{"channels", channels},
          {"rules", rules},
          {"set-rule", set_rule},
          {"check", check},
          {"start-channel", [](Caller& caller) { return switch_channel(caller, "START"); }},
          {"stop-channel", [](Caller& caller) { return switch_channel(caller, "STOP"); }}};
}

}  // namespace tpmon::console
