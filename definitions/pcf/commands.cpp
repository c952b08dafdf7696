#include "definitions/pcf/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "definitions/mqsc/command.hpp"
#include "definitions/pcf/fields.hpp"

namespace tpmon::pcf {
namespace {

const FieldTable& escape_fields() {
  static const FieldTable table{{"EscapeType", 1017, Field::Form::choice, {{"MQSC", 1}}}, {"EscapeText", 3014}};
  return table;
}

const FieldTable& rule_fields() {
  using enum Field::Form;
  static const FieldTable table{
      {"CHLAUTH", 3501},
      {"TYPE",
       1352,
       choice,
       {{"ALL", 0},
        {"BLOCKUSER", 1},
        {"BLOCKADDR", 2},
        {"SSLPEERMAP", 3},
        {"ADDRESSMAP", 4},
        {"USERMAP", 5},
        {"QMGRMAP", 6}}},
      {"ACTION", 1086, choice, {{"ADD", 5}, {"REPLACE", 6}, {"REMOVE", 7}, {"REMOVEALL", 8}}},
      {"MATCH", 1637, choice, {{"GENERIC", 0}, {"RUNCHECK", 1}, {"EXACT", 2}, {"ALL", 3}}},
      {"USERSRC", 1638, choice, {{"MAP", 0}, {"NOACCESS", 1}, {"CHANNEL", 2}}},
      {"WARN", 1639, choice, {{"NO", 0}, {"YES", 1}}},
      {"CHCKCLNT", 258, choice, {{"REQDADM", 2}, {"REQUIRED", 3}, {"ASQMGR", 4}}},
      {"ADDRESS", 3506},
      {"ADDRLIST", 3566, texts},
      {"USERLIST", 3568, texts},
      {"CLNTUSER", 3567},
      {"MCAUSER", 3527},
      {"QMNAME", 2017},
      {"SSLPEER", 3545},
      {"SSLCERTI", 2130},
      {"DESCR", 2118},
      {"CUSTOM", 2119},
      {"CMDSCOPE", 3080},
      {"attributes", 1355, integers}};
  return table;
}

// A text ends at a NUL, and is padded with blanks.
std::string unpadded(const std::string& text) {
  const std::string before_nul = text.substr(0, text.find('\0'));
  return before_nul.substr(0, before_nul.find_last_not_of(' ') + 1);
}

std::string required_text(const Json& fields, const char* name, const char* constant) {
  if (!fields.contains(name))
    throw Unsound(reason::missing_parameter, fmt::format("the command needs {}", constant));
  return unpadded(fields[name]);
}

// With none that is known, or with MQIACF_ALL, it is all of them.
std::string asked_attributes(const Json& ids) {
  constexpr int all = 1009;
  std::string names;
  for (const Field& field : rule_fields()) {
    if (std::ranges::count(ids, Json(field.id)) > 0 && mqsc::rule_attributes().find(field.name) != nullptr)
      names += fmt::format(" {}", field.name);
  }
  return names.empty() || std::ranges::count(ids, Json(all)) > 0 ? " ALL" : names;
}

std::string rule_command(const Message& command) {
  const bool sets = command.command == set_channel_rule;
  Json fields = from_parameters(command.parameters, rule_fields());
  std::string text = fmt::format("{} CHLAUTH({})", sets ? "SET" : "DISPLAY",
                                 mqsc::in_quotes(required_text(fields, "CHLAUTH", "MQCACH_CHANNEL_NAME")));
  if (sets) required_text(fields, "TYPE", "MQIACF_CHLAUTH_TYPE");
  if (!sets) text += asked_attributes(fields.value("attributes", Json::array()));
  fields.erase("CHLAUTH");
  fields.erase("attributes");
  for (const auto& [keyword, value] : fields.items()) {
    std::vector<std::string> items;
    // A single value is iterated as a list of one.
    for (const Json& item : value) {
      if (const std::string given = unpadded(item); !given.empty()) items.push_back(mqsc::in_quotes(given));
    }
    // MQ's programs pass a blank for what they do not mean to give.
    if (!items.empty()) text += fmt::format(" {}({})", keyword, fmt::join(items, ","));
  }
  return text;
}

}  // namespace

std::string mqsc_of(const Message& command) {
  if (command.type != Type::command && command.type != Type::extended_command)
    throw Unsound(reason::wrong_type, "the message is not a command");
  if (command.sequence != 1) throw Unsound(reason::wrong_sequence, "a command's MsgSeqNumber must be 1");
  if (!command.is_last) throw Unsound(reason::wrong_control, "a command's Control must be MQCFC_LAST");
  if (command.command == set_channel_rule || command.command == inquire_channel_rules) return rule_command(command);
  if (command.command != escape)
    throw Unsound(reason::unknown_command,
                  fmt::format("tpmon does not take PCF command {}; send its MQSC in an Escape", command.command));
  const Json fields = from_parameters(command.parameters, escape_fields());
  required_text(fields, "EscapeType", "MQIACF_ESCAPE_TYPE");
  return required_text(fields, "EscapeText", "MQCACF_ESCAPE_TEXT");
}

std::vector<Parameter> describe_rule(Json record) {
  for (const char* list : {"ADDRLIST", "USERLIST"}) {
    if (record.contains(list)) record[list] = split(record[list].get<std::string>(), ',');
  }
  return to_parameters(record, rule_fields());
}

std::vector<Parameter> escape_text(const std::string& text) {
  return to_parameters({{"EscapeType", "MQSC"}, {"EscapeText", text}}, escape_fields());
}

Parameter remarks(std::vector<std::string> lines) {
  return {Type::text_list, own_ids + 8, {}, std::move(lines)};
}

}  // namespace tpmon::pcf
