// What MQSC does particularly for topics, subscriptions and COMMINFOs.

#include "dbq/mq/topics.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/mq/objects.hpp"
#include "definitions/mqsc/comminfo.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

void require_object(Session& session, const char* family, const std::string& name) {
  if (!name.empty() && !dbq::find_object(session.connection, family, name))
    throw Failure(failures::not_found, fmt::format("{} {} not found", mqsc::find_kind(family)->title, name));
}

void settle_topic(Session& session, const mqsc::Object& topic, const mqsc::Object* before) {
  if (topic.built_in != topic["TOPICSTR"].empty())
    throw Failure(failures::bad_topic_string,
                  topic.built_in ? "this topic takes no TOPICSTR" : "a topic needs a TOPICSTR");
  if (before != nullptr && !(*before)["TOPICSTR"].empty() && (*before)["TOPICSTR"] != topic["TOPICSTR"])
    throw Failure(failures::bad_topic_string, "a topic's TOPICSTR cannot change; delete it first");
  require_object(session, "COMMINFO", topic["COMMINFO"]);
  dbq::check_topics(session.connection, topic.name);
}

void settle_subscription(Session& session, const mqsc::Object& subscription) {
  if (subscription.built_in) return;
  if (subscription["DESTCLAS"] == "PROVIDED" && subscription["DEST"].empty())
    throw Failure(failures::bad_value, "a subscription needs DEST, or DESTCLAS(MANAGED)");
  require_object(session, "TOPIC", subscription["TOPICOBJ"]);
  dbq::store_subscription(session.connection, subscription.name, selector::parse(subscription["SELECTOR"]));
}

Fields fields_of(const Json& row) {
  Fields fields;
  for (const auto& [keyword, value] : row.items()) fields.push_back(field(keyword, value));
  return fields;
}

// What the gateways say of their links: the publishers by topic, and the receivers by queue.
struct TopicLinks {
  explicit TopicLinks(const Json& gateways) {
    for (const Json& gateway : gateways) {
      for (const Json& connection : gateway["connections"]) add(connection);
    }
  }

  void add(const Json& connection) {
    std::map<std::string, const Json*> heard;
    for (const Json& link : connection["links"]) {
      if (link.contains("MCLOST")) heard[link["NAME"]] = &link;
    }
    for (const Json& link : connection["links"]) {
      if (link.contains("NUMPUBS")) {
        publishers.emplace(link["TOPICSTR"], Json{{"TOPICSTR", link["TOPICSTR"]},
                                                  {"CHANNEL", connection["CHANNEL"]},
                                                  {"CONNAME", connection["CONNAME"]},
                                                  {"USERID", connection["MCAUSER"]},
                                                  {"NUMPUBS", link["NUMPUBS"]},
                                                  {"MCAST", link["MCAST"]}});
      } else if (link.value("INPUT", "NO") != "NO") {
        Json& receiver = receivers[link["QUEUE"]] = {{"ACTCONN", connection["CONNAME"]}};
        if (const auto its = heard.find(link["NAME"]); its != heard.end())
          receiver.update({{"MCMSGS", (*its->second)["MCMSGS"]}, {"MCLOST", (*its->second)["MCLOST"]}});
      }
    }
  }

  [[nodiscard]] Json with_receiver(Json subscription) const {
    const auto found = receivers.find(subscription["DEST"]);
    subscription.update(found == receivers.end() ? Json{{"ACTCONN", ""}} : found->second);
    return subscription;
  }

  std::multimap<std::string, Json> publishers;
  std::map<std::string, Json> receivers;
};

std::vector<Json> rows_of_topic(Session& session, const Command& command, Json topic, const TopicLinks& activity) {
  std::vector<Json> rows;
  const std::string name = topic["TOPICSTR"];
  if (command["TYPE"] == "SUB") {
    for (Json& each : dbq::subscription_status(session.connection, name)) {
      each.erase("TOPICSTR");
      rows.emplace_back(Json{{"TOPICSTR", name}}).update(activity.with_receiver(each));
    }
  } else if (command["TYPE"] == "PUB") {
    for (auto [each, end] = activity.publishers.equal_range(name); each != end; ++each)
      rows.push_back(each->second);
  } else {
    const Json settings = topic["settings"];
    topic.erase("settings");
    topic["PUBCOUNT"] = activity.publishers.count(name);
    for (const char* keyword : {"PUB", "SUB", "DURSUB", "USEDLQ", "MCAST", "COMMINFO", "MDURMDL", "MNDURMDL"})
      topic[keyword] = settings[keyword];
    rows.push_back(std::move(topic));
  }
  return rows;
}

}  // namespace

void check_multicast_value(const std::string& keyword, const std::string& value) {
  try {
    if (keyword == "GRPADDR") definitions::check_group_address(value);
    if (keyword == "CCSID") definitions::parse_ccsid(value);
    if (keyword == "ENCODING") definitions::parse_encoding(value);
  } catch (const Error& error) {
    throw Failure(keyword == "GRPADDR" ? failures::bad_group_address : failures::bad_value,
                  keyword + ": " + error.what());
  }
  if (keyword == "MCPROP" && value == "COMPAT")
    throw Failure(failures::bad_value,
                  "MCPROP(COMPAT) needs IBM's own multicast protocol, and tpmon speaks only NORM");
}

void settle_pubsub(Session& session, mqsc::Object object, const mqsc::Object* before) {
  object.built_in = before != nullptr && before->built_in;
  if (object.noun == "TOPIC") settle_topic(session, object, before);
  if (object.noun == "SUB") settle_subscription(session, object);
}

std::optional<std::string> why_in_use(Session& session, const mqsc::Object& object) {
  const auto named = [&](const char* family, const char* keyword, const char* noun) {
    const auto name = dbq::first_referrer(session.connection, family, keyword, object.name);
    return name ? std::optional(fmt::format("is the {} of {} {}", keyword, noun, *name)) : name;
  };
  if (object.noun == "COMMINFO") return named("TOPIC", "COMMINFO", "topic");
  if (object.noun == "TOPIC") return named("SUB", "TOPICOBJ", "subscription");
  return object.name.starts_with("SYSTEM.MANAGED.") ? named("SUB", "DEST", "subscription") : std::nullopt;
}

void display_topic_status(Session& session, const Command& command) {
  const TopicLinks activity(session.gateways());
  Json in_use = Json::array();
  for (const auto& [topic, publisher] : activity.publishers) in_use.push_back(topic);
  bool any = false;
  for (const Json& topic : dbq::topic_status(session.connection, command.name, in_use)) {
    if (!session.may("TOPIC", topic["settings"]["objects"][0], "dsp")) continue;
    for (const Json& row : rows_of_topic(session, command, topic, activity))
      any |= session.show(command, amq::topic_status, "topic status", fields_of(row),
                          command.asked.empty() ? row.size() : 1);
  }
  if (!any) throw Failure(failures::not_found, fmt::format("Topic status for '{}' not found", command.name));
}

void display_subscription_status(Session& session, const Command& command) {
  session.demand_administrator();
  const TopicLinks activity(session.gateways());
  bool any = false;
  for (const Json& each : dbq::subscription_status(session.connection)) {
    const auto wanted = [&](const char* keyword) {
      return command[keyword] == "ALL" || command[keyword] == "USER" || each[keyword] == command[keyword];
    };
    if (!mqsc::fits(command.name, each["SUB"].get<std::string>()) || !wanted("DURABLE") || !wanted("SUBTYPE"))
      continue;
    const Fields fields = fields_of(activity.with_receiver(each));
    any |= session.show(command, amq::subscription_status, "subscription status", fields,
                        command.asked.empty() ? fields.size() : 1);
  }
  if (!any)
    throw Failure(failures::no_subscription, fmt::format("Subscription status for {} not found", command.name));
}

}  // namespace tpmon::admin
