#include "monitor/admin/dump.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/mq/objects.hpp"
#include "definitions/mqsc/command.hpp"
#include "monitor/admin/policy.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::admin {
namespace {

using Effect = mqsc::Attribute::Effect;
using Output = std::function<void(const std::string&)>;
using mqsc::in_quotes;

std::string command_on(const char* verb, const mqsc::Object& object) {
  return fmt::format("{} {}{}", verb, object.noun, object.noun == "QMGR" ? "" : "(" + in_quotes(object.name) + ")");
}

// DEFINE copies from the default object, so whatever that has set is stated here too.
void dump_object(const mqsc::Object& object, const mqsc::Object& its_default, const Output& output) {
  std::string values;
  for (const mqsc::Attribute& each : object.kind().attributes) {
    const bool differs = object[each.name] != each.fallback;
    const bool stated = object.owner.empty()
                            ? differs || each.name == "CHLTYPE" || its_default[each.name] != each.fallback
                            : differs && !each.name.starts_with("MAX");
    const bool settable = each.effect != Effect::shown;
    // What followed it would be read as a command.
    if (object[each.name].find_first_of("\r\n") != std::string::npos)
      throw Error(Reason::failed, fmt::format("{} of {} holds a line break", each.name, object.name));
    // An earlier release stored it, and it has never had an effect.
    if (const std::string objection = each.objection_to(object[each.name]); !objection.empty()) {
      output(fmt::format("* Left out of {}: {}", command_on("ALTER", object).substr(6), objection));
      continue;
    }
    if (settable && (stated || (object.noun == "QMGR" && each.effect == Effect::acts)))
      values += " +\n  " + mqsc::spell(each, object[each.name]);
  }
  if (object.noun != "QMGR" && object.owner.empty()) {
    output(command_on("DEFINE", object) + " REPLACE" + values);
  } else if (!values.empty()) {
    output(command_on("ALTER", object) + values);
  }
}

// A topic follows those above it.
std::vector<mqsc::Object> in_order(std::vector<mqsc::Object> objects) {
  if (!objects.empty() && objects[0].noun == "TOPIC")
    std::ranges::stable_sort(objects, {}, [](const mqsc::Object& topic) { return topic["TOPICSTR"]; });
  return objects;
}

// They would refuse the subscriptions that were made before them.
void put_off_bans(mqsc::Object& topic, std::vector<std::string>& later) {
  for (const auto& [keyword, ban] : {std::pair{"SUB", "DISABLED"}, {"DURSUB", "NO"}}) {
    if (topic[keyword] != ban) continue;
    topic.attributes.erase(keyword);
    later.push_back(fmt::format("{} {}({})", command_on("ALTER", topic), keyword, ban));
  }
}

void dump_rules(dbq::Connection& connection, const Output& output) {
  const std::vector<security::Rule> rules = load_rules(connection);
  // A new queue manager has these three.
  for (const dbq::RuleFilter& initial : {dbq::RuleFilter{"SYSTEM.ADMIN.SVRCONN", "ADDRESSMAP", "*"},
                                         {"SYSTEM.*", "ADDRESSMAP", "*"},
                                         {"*", "BLOCKUSER", ""}}) {
    if (dbq::list_rules(connection, initial).empty())
      output(fmt::format("SET CHLAUTH({}) TYPE({}) ACTION(REMOVEALL)", in_quotes(*initial.profile), *initial.type));
  }
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const bool second_list = i > 0 && rules[i].is_list() && rules[i].type == rules[i - 1].type &&
                             rules[i].profile == rules[i - 1].profile;
    output(fmt::format("SET {} ACTION({})", rules[i].describe(true), second_list ? "ADD" : "REPLACE"));
  }
}

}  // namespace

void dump(dbq::Connection& connection, const Output& output) {
  dbq::Transaction snapshot(connection, dbq::Transaction::one_snapshot);
  std::vector<std::string> states;
  // The queue manager follows the AUTHINFO that it names.
  for (const char* family : {"QUEUE", "AUTHINFO", "QMGR", "CHANNEL", "CLNTCONN", "LISTENER", "COMMINFO", "TOPIC",
                             "SUB", "NAMELIST", "PROCESS", "SERVICE"}) {
    const std::vector<mqsc::Object> objects = dbq::list_objects(connection, family, "*");
    for (mqsc::Object object : in_order(objects)) {
      if (object.noun == "QLOCAL" && (object["DEFTYPE"] == "TEMPDYN" || object.name.starts_with("SYSTEM.MANAGED.")))
        continue;
      if (object.noun == "SUB" && object["DESTCLAS"] == "MANAGED") object.attributes.erase("DEST");
      if (object.noun == "TOPIC") put_off_bans(object, states);
      const auto found = std::ranges::lower_bound(objects, object.default_object(), {}, &mqsc::Object::name);
      dump_object(object, found != objects.end() && found->noun == object.noun ? *found : object, output);
      if (object.started || (object.stopped && object.noun == "CHANNEL"))
        states.push_back(command_on(object.started ? "START" : "STOP", object));
    }
  }
  dump_rules(connection, output);
  for (const dbq::AuthorityRecord& record : dbq::list_authorities(connection)) {
    output(fmt::format("SET AUTHREC OBJTYPE({}) PROFILE({}) {}({}) AUTHRMV(ALL{}) AUTHADD({})", record.family,
                       in_quotes(record.profile), record.entity.is_group ? "GROUP" : "PRINCIPAL",
                       in_quotes(record.entity.name), std::ranges::count(record.rights, "crt") > 0 ? "" : ",CRT",
                       record.rights.empty() ? "NONE" : upper_case(fmt::to_string(fmt::join(record.rights, ",")))));
  }
  // Last, so that nothing listens before its rules are in.
  for (const std::string& command : states) output(command);
  snapshot.commit();
}

}  // namespace tpmon::admin
