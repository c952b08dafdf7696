#include "monitor/admin/policy.hpp"

#include "dbq/catalog/authority.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/security/generic_name.hpp"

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

std::vector<std::string> inherited_blocks(dbq::Connection& connection, const std::string& profile) {
  std::optional<security::Rule> nearest;
  for (security::Rule& rule : load_rules(connection, {.type = "BLOCKUSER"})) {
    if (rule.warns() || !security::matches_generic(rule.profile, profile)) continue;
    if (rule.profile == profile) return {};
    if (!nearest || security::generic_rank(nearest->profile) < security::generic_rank(rule.profile))
      nearest = std::move(rule);
  }
  return nearest ? nearest->entries() : std::vector<std::string>{};
}

}  // namespace tpmon::admin
