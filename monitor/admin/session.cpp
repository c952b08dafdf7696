#include "monitor/admin/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/mq/gateways.hpp"
#include "dbq/mq/objects.hpp"

namespace tpmon::admin {
namespace {

bool passes(const mqsc::Filter& filter, const Fields& fields) {
  const auto field = std::ranges::find(fields, filter.attribute, &Field::keyword);
  if (field == fields.end()) return false;
  const std::string& how = filter.comparison;
  if (how == "LK" || how == "NL") return mqsc::fits(filter.value, field->value) == (how == "LK");
  const auto order = field->is_number
                         ? std::stoll(field->value) <=> parse_integer(filter.value, INT64_MIN, INT64_MAX)
                         : field->value <=> filter.value;
  if (std::is_eq(order)) return how == "EQ" || how == "LE" || how == "GE";
  return how == "NE" || how[0] == (std::is_lt(order) ? 'L' : 'G');
}

}  // namespace

Field field(const std::string& keyword, const Json& value) {
  if (value.is_number()) return {keyword, std::to_string(value.get<std::int64_t>()), false, true};
  return {keyword, value.is_null() ? "" : value.get<std::string>()};
}

bool Session::may(const std::string& family, const std::string& name, const char* right) const {
  return !sender_ || dbq::may(connection, *sender_, family, family == "QMGR" ? "self" : name, right);
}

void Session::demand(const std::string& family, const std::string& name, const char* right) const {
  if (may(family, name, right)) return;
  throw Failure(failures::not_authorized,
                fmt::format("Not authorized: {} lacks +{} on {}", sender_->name, right,
                            family == "QMGR" ? "the queue manager" : lower_case(family) + " " + name));
}

void Session::demand_administrator() const {
  if (sender_ && !dbq::is_administrator(connection, *sender_))
    throw Failure(failures::not_authorized, "Not authorized: only members of group mqm may do this");
}

std::vector<mqsc::Object> Session::list(const std::string& family, const std::string& name) const {
  std::vector<mqsc::Object> objects = dbq::list_objects(connection, family, name);
  if (family != "QUEUE") return objects;
  for (const auto& [home, queues] : dbq::queues_elsewhere(connection, name)) {
    std::map<std::string, mqsc::Object> there;
    at_resource_manager(home, [&](dbq::Connection& database) {
      for (mqsc::Object& queue : dbq::list_objects(database, family, name)) there[queue.name] = std::move(queue);
    });
    for (mqsc::Object& queue : objects) {
      for (const char* keyword : {"PUT", "GET"}) {
        if (queues.contains(queue.name) && there.contains(queue.name) && there[queue.name][keyword] == "DISABLED")
          queue.attributes[keyword] = "DISABLED";
      }
    }
  }
  return objects;
}

void Session::at_resource_manager(const std::string& home,
                                  const std::function<void(dbq::Connection&)>& work) const {
  try {
    // This learns the connection strings that the definitions do not have.
    side.homes();
    work(side.at(home));
  } catch (const Error& error) {
    if (error.reason() != Reason::unreachable) throw;
    // It is not this session's database that is away.
    side.forget(home);
    throw Failure(failures::resource_manager_away, fmt::format("resource manager {}: {}", home, error.what()));
  }
}

mqsc::Object Session::find(const mqsc::Command& command) const {
  const auto stated = [&](const mqsc::Attributes& values, const char* keyword, const char* value) {
    return values.contains(keyword) && values.at(keyword) == value;
  };
  const bool for_clients = stated(command.attributes, "CHLTYPE", "CLNTCONN") ||
                           stated(command.options, "CHLTYPE", "CLNTCONN") ||
                           stated(command.options, "CHLTABLE", "CLNTTBL");
  const mqsc::Kind& kind = *mqsc::find_kind(command.noun());
  const auto found = command.name.ends_with('*') ? std::vector<mqsc::Object>{}
                                                 : list(for_clients ? "CLNTCONN" : kind.family, command.name);
  const mqsc::Object* object = found.empty() ? nullptr : &found.front();
  if (object == nullptr)
    throw Failure(failures::not_found, fmt::format("{} {} not found", kind.title, command.name));
  if (object->noun != kind.noun)
    throw Failure(failures::wrong_type, fmt::format("{} is a {}, not a {}", command.name, object->noun, kind.noun));
  return *object;
}

void Session::say(int number, std::string text, Fields fields) {
  responses.push_back({fmt::format("AMQ{}I", number), std::move(text), std::move(fields)});
}

bool Session::show(const mqsc::Command& command, int number, const std::string& what, const Fields& fields,
                   std::size_t always) {
  if (command.filter && !passes(*command.filter, fields)) return false;
  Fields shown;
  for (const Field& field : fields) {
    if (shown.size() < always || command.has("ALL") || std::ranges::count(command.asked, field.keyword) > 0 ||
        (command.filter && command.filter->attribute == field.keyword)) {
      shown.push_back(field);
    }
  }
  say(number, "Display " + what + " details", std::move(shown));
  return true;
}

Json Session::ping(const std::string& channel) {
  return dbq::ping_channel(side.manager(), channel);
}

Json Session::gateways() {
  Json reported = roll != nullptr ? *roll : dbq::call_roll(side.manager());
  Json reports = Json::array();
  for (Json& report : reported) {
    if (report.contains("silent")) {
      note(fmt::format("instance {} did not answer", report["instance"].get<int>()));
    } else {
      reports.push_back(std::move(report));
    }
  }
  return reports;
}

}  // namespace tpmon::admin
