// DISPLAY of objects' definitions.

#include <fmt/core.h>

#include <algorithm>

#include "dbq/catalog/status.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

using Effect = mqsc::Attribute::Effect;
using Type = mqsc::Attribute::Type;

bool names(const Command& command, const std::string& keyword) {
  return std::ranges::count(command.asked, keyword) > 0 || (command.filter && command.filter->attribute == keyword);
}

Fields heading(Session& session, const mqsc::Object& object) {
  if (object.noun == "QMGR") return {{"QMNAME", dbq::manager_name(session.connection)}};
  if (object.noun == "CHANNEL") return {{"CHANNEL", object.name}, {"CHLTYPE", object["CHLTYPE"]}};
  if (object.family() == "QUEUE") return {{"QUEUE", object.name}, {"TYPE", object.noun}};
  return {{object.noun, object.name}};
}

// An attribute that does nothing is shown only if it was set or is asked for.
Fields details(const Command& command, const mqsc::Object& object) {
  Fields fields;
  for (const mqsc::Attribute& each : object.kind().attributes) {
    const bool wanted = each.effect == Effect::acts || object.attributes.contains(each.name) ||
                        (each.effect != Effect::shown && names(command, each.name));
    if (wanted && each.name != "CHLTYPE")
      fields.push_back({each.name, object[each.name], each.type == Type::word, each.type == Type::number});
  }
  if (!object.altered.empty())
    fields.insert(fields.end(),
                  {{"ALTDATE", object.altered.substr(0, 10)}, {"ALTTIME", object.altered.substr(11)}});
  if (object.noun == "QMGR")
    fields.insert(fields.end(),
                  {{"COMMANDQ", dbq::command_queue}, {"PLATFORM", "UNIX"}, {"VERSION", "tpmon " TPMON_VERSION}});
  if (!object.owner.empty()) fields.push_back({"OWNER", object.owner});
  return fields;
}

std::vector<mqsc::Object> chosen(Session& session, const Command& command) {
  const mqsc::Kind* kind = mqsc::find_kind(command.noun());
  auto objects = session.list(kind == nullptr ? "QUEUE" : kind->family, command.name);
  std::string type = kind == nullptr ? command["TYPE"] : kind->noun;
  if (command.noun() == "CHANNEL") {
    std::ranges::move(dbq::list_objects(session.connection, "CLNTCONN", command.name), std::back_inserter(objects));
    type = command.has("CHLTYPE") ? command["CHLTYPE"] : command.has("TYPE") ? command["TYPE"] : "ALL";
  }
  std::erase_if(objects, [&](const mqsc::Object& each) {
    return type != "ALL" && type != (each.noun == "CHANNEL" ? each["CHLTYPE"] : each.noun);
  });
  if (objects.size() == 1 && !command.name.ends_with('*'))
    session.demand(objects[0].family(), objects[0].name, "dsp");
  std::erase_if(objects, [&](const mqsc::Object& each) { return !session.may(each.family(), each.name, "dsp"); });
  return objects;
}

}  // namespace

void display_objects(Session& session, const Command& given) {
  Command command = given;
  if (command.asked.empty() && !command.filter && !command.name.ends_with('*')) command.options["ALL"] = "ALL";
  const std::vector<mqsc::Object> objects = chosen(session, command);
  std::map<std::string, Fields> status;
  const bool live =
      command.has("ALL") || names(command, "CURDEPTH") || names(command, "IPPROCS") || names(command, "OPPROCS");
  if (live && std::ranges::count(objects, "QLOCAL", &mqsc::Object::noun) > 0)
    status = queue_status(session, command.name);

  bool any = false;
  for (const mqsc::Object& object : objects) {
    Fields fields = heading(session, object);
    const auto always = std::ssize(fields);
    std::ranges::move(details(command, object), std::back_inserter(fields));
    std::ranges::copy_if(status[object.name], std::back_inserter(fields),
                         [&](const Field& each) { return object.kind().attributes.find(each.keyword) != nullptr; });
    std::ranges::sort(fields.begin() + always, fields.end(), {}, &Field::keyword);
    any |= session.show(command, object.kind().displayed, object.kind().title, fields, always);
  }
  if (!any) throw Failure(failures::not_found, fmt::format("Object {} not found", command.name));
}

}  // namespace tpmon::admin
