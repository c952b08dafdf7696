// SET, DELETE and DISPLAY AUTHREC, and DISPLAY ENTAUTH.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"
#include "monitor/security/rights.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::admin {
namespace {

std::vector<dbq::Entity> entities_of(const Command& command, bool needed) {
  std::vector<dbq::Entity> entities;
  for (const std::string& name : split(command["PRINCIPAL"], ',')) entities.push_back({name, false});
  for (const std::string& name : split(command["GROUP"], ',')) entities.push_back({name, true});
  for (const dbq::Entity& entity : entities) {
    if (!security::is_user_name(entity.name))
      throw Failure(failures::bad_value, fmt::format("'{}' is not the name of a user or a group", entity.name));
  }
  if (needed && entities.empty()) throw Failure(failures::bad_value, "a principal or a group is needed");
  if (needed && !command.has("OBJTYPE")) throw Failure(failures::bad_value, "OBJTYPE is needed");
  return entities;
}

dbq::Rights rights_of(const Command& command, const char* keyword) {
  return command.has(keyword) ? security::expand_rights(command["OBJTYPE"], split(command[keyword], ','))
                              : dbq::Rights{};
}

bool names(const Command& command, const char* keyword, const std::string& right) {
  return std::ranges::count(split(lower_case(command[keyword]), ','), right) > 0;
}

Fields fields_of(const char* heading, const dbq::AuthorityRecord& record) {
  return {{heading, record.profile},
          {"ENTITY", record.entity.name},
          {"ENTTYPE", record.entity.is_group ? "GROUP" : "PRINCIPAL"},
          {"OBJTYPE", record.family},
          {"AUTHLIST", record.rights.empty() ? "NONE" : upper_case(fmt::to_string(fmt::join(record.rights, ",")))}};
}

}  // namespace

void check_authority(const Command& command) {
  entities_of(command, true);
  security::checked_profile(command["OBJTYPE"], command["PROFILE"]);
  if (command.verb() == "SET" && !command.has("AUTHADD") && !command.has("AUTHRMV"))
    throw Failure(failures::bad_value, "AUTHADD or AUTHRMV is needed");
  rights_of(command, "AUTHRMV");
  for (const std::string& right : rights_of(command, "AUTHADD")) {
    if (names(command, "AUTHADD", right) && names(command, "AUTHRMV", right))
      throw Failure(failures::bad_value, right + " is both added and removed");
  }
}

void change_authority(Session& session, const Command& command) {
  session.demand_administrator();
  dbq::AuthorityRecord record{command["OBJTYPE"],
                              security::checked_profile(command["OBJTYPE"], command["PROFILE"]),
                              {},
                              rights_of(command, "AUTHADD")};
  // Removal wins, unless the right is added by its own name: AUTHRMV(ALL) AUTHADD(PUT) leaves exactly that.
  dbq::Rights removed = rights_of(command, "AUTHRMV");
  std::erase_if(removed, [&](const std::string& right) { return names(command, "AUTHADD", right); });
  for (const dbq::Entity& entity : entities_of(command, true)) {
    record.entity = entity;
    if (command.verb() == "SET") {
      dbq::set_authority(session.connection, record, removed);
    } else if (!dbq::delete_authority(session.connection, record) && command["IGNSTATE"] == "NO") {
      throw Failure(
          failures::no_authority_record,
          fmt::format("Authority record not found: {} has none for profile {}", entity.name, record.profile));
    }
  }
  session.say(command.verb() == "SET" ? amq::authority_set : amq::authority_deleted,
              command.verb() == "SET" ? "Authority record set" : "Authority record deleted");
  const bool one_topic = record.family == "TOPIC" && record.profile.find_first_of("*?@") == std::string::npos;
  if (command.verb() == "SET" && one_topic && !dbq::find_object(session.connection, "TOPIC", record.profile))
    session.note(
        fmt::format("there is no topic object {}; a profile names an object, not its TOPICSTR", record.profile));
}

void display_authorities(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  dbq::AuthorityFilter filter{.exact = command["MATCH"] == "EXACT",
                              .with_its_groups = command["MATCH"] == "MEMBERSHIP"};
  if (command.has("OBJTYPE")) filter.family = command["OBJTYPE"];
  if (command.has("PROFILE")) filter.profile = filter.family == "QMGR" ? "self" : command["PROFILE"];
  const std::vector<dbq::Entity> entities = entities_of(command, false);
  bool any = false;
  for (std::size_t i = 0; i < std::max<std::size_t>(1, entities.size()); ++i) {
    if (!entities.empty()) filter.entity = entities[i];
    for (const dbq::AuthorityRecord& record : dbq::list_authorities(session.connection, filter))
      any |= session.show(command, amq::authority_record, "authority record", fields_of("PROFILE", record), 5);
  }
  if (!any) throw Failure(failures::no_authority_record, "Authority record not found");
}

void display_entity(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  for (const dbq::Entity& entity : entities_of(command, true)) {
    const std::string& family = command["OBJTYPE"];
    const std::string name = security::checked_profile(family, command["OBJNAME"]);
    const dbq::Rights held =
        dbq::rights_held(session.connection, entity, family, name, security::expand_rights(family, {"all", "crt"}));
    session.show(command, amq::entity_authority, "entity authority",
                 fields_of("OBJNAME", {family, name, entity, held}), 5);
  }
}

}  // namespace tpmon::admin
