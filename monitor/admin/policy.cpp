#include "monitor/admin/policy.hpp"

#include "dbq/catalog/authority.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/mq/objects.hpp"

namespace tpmon::admin {

std::vector<security::Rule> load_rules(dbq::Connection& connection, const dbq::RuleFilter& filter) {
  std::vector<security::Rule> rules;
  for (dbq::StoredRule& each : dbq::list_rules(connection, filter))
    rules.emplace_back(each.profile, each.type, std::move(each.attributes));
  return rules;
}

security::Policy load_policy(dbq::Connection& connection) {
  security::Policy policy{dbq::manager_name(connection), *dbq::find_object(connection, "QMGR", "")};
  policy.authentication = dbq::find_object(connection, "AUTHINFO", policy.manager["CONNAUTH"]);
  for (const mqsc::Object& channel : dbq::list_objects(connection, "CHANNEL", "*"))
    policy.channels.emplace(channel.name, channel);
  policy.rules = load_rules(connection);
  for (const dbq::User& user : dbq::list_users(connection))
    policy.accounts[user.name] = {user.password, user.groups};
  return policy;
}

std::optional<std::string> check_connect(dbq::Connection& connection, const std::string& user) {
  if (dbq::may(connection, {user}, "QMGR", "self", "connect")) return std::nullopt;
  return "it lacks +connect on the queue manager: " + dbq::explain_refusal(connection, {user}, "QMGR", "self");
}

}  // namespace tpmon::admin
