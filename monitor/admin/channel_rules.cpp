// SET and DISPLAY CHLAUTH.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "dbq/mq/objects.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"
#include "monitor/admin/policy.hpp"
#include "monitor/security/generic_name.hpp"

namespace tpmon::admin {
namespace {

using security::Rule;

Rule rule_of(const Command& command) {
  return {command.name, command["TYPE"], command.attributes, command["ACTION"] == "REMOVE"};
}

void refuse_overlap(const security::AddressPattern& one, const security::AddressPattern& other) {
  if (!one.conflicts_with(other)) return;
  throw Failure(
      failures::ranges_overlap,
      fmt::format(
          "The ranges of {} and {} overlap; they must be nested or apart (3343 MQRCCF_IPADDR_RANGE_CONFLICT)",
          one.canonical(), other.canonical()));
}

[[noreturn]] void fail_not_found(const std::string& what) {
  throw Failure(failures::no_rule,
                fmt::format("Channel authentication record not found: {} (3338 MQRCCF_CHLAUTH_NOT_FOUND)", what));
}

void set_map(Session& session, const Rule& rule, const std::string& action) {
  const dbq::RuleFilter same{rule.profile, rule.type, rule.identity()};
  if (action == "REMOVE") {
    if (dbq::delete_rules(session.connection, same) == 0) fail_not_found("none has exactly these values");
    return;
  }
  if (action == "ADD" && !load_rules(session.connection, same).empty())
    throw Failure(
        failures::rule_exists,
        "Channel authentication record already exists; add ACTION(REPLACE) (3337 MQRCCF_CHLAUTH_ALREADY_EXISTS)");
  const auto stem = rule.addresses.empty() ? std::nullopt : rule.addresses[0].stem();
  for (const Rule& other :
       stem ? load_rules(session.connection, {rule.profile, rule.type, {}, stem}) : std::vector<Rule>{}) {
    if (other.subject() == rule.subject()) refuse_overlap(rule.addresses[0], other.addresses[0]);
  }
  dbq::store_rule(session.connection, {rule.profile, rule.type, rule.attributes}, rule.identity(), stem);
  if (rule.type == "QMGRMAP" && rule["USERSRC"] != "NOACCESS" && (rule.addresses.empty() || rule["ADDRESS"] == "*"))
    session.note(
        "a queue manager's name is only a claim, which anyone can make; add an ADDRESS, or use SSLPEERMAP");
}

std::string spelling(const Rule& list, const std::string& entry) {
  return list.type == "BLOCKADDR" ? security::AddressPattern(entry).canonical() : entry;
}

// An entry is on the list that blocks or on the one that warns, and moves if it is added to the other.
void set_list(Session& session, const Rule& given, const std::string& action) {
  if (action != "REPLACE" && given.entries().empty())
    throw Failure(failures::bad_value, fmt::format("ACTION({}) needs {}", action, given.list_name()));
  const bool blocks_users = given.type == "BLOCKUSER" && !given.warns() && action != "REMOVE";
  const auto inherited =
      blocks_users ? inherited_blocks(session.connection, given.profile) : std::vector<std::string>{};
  std::map<std::string, std::vector<std::string>> entries;  // By WARN.
  std::map<std::string, std::string> descriptions;
  for (const Rule& old :
       action == "REPLACE" ? std::vector<Rule>{} : load_rules(session.connection, {given.profile, given.type})) {
    entries[old["WARN"]] = old.entries();
    descriptions[old["WARN"]] = old["DESCR"];
  }
  if (!given["DESCR"].empty()) descriptions[given["WARN"]] = given["DESCR"];
  std::set<std::string> named;
  std::vector<std::string> added;
  for (const std::string& entry : given.entries()) {
    if (named.insert(spelling(given, entry)).second && action != "REMOVE") added.push_back(entry);
  }
  std::set<std::string> dropped;
  for (auto& [warn, list] : entries) {
    std::erase_if(list, [&](const std::string& each) {
      const std::string spelt = spelling(given, each);
      if (named.contains(spelt)) dropped.insert(spelt);
      return named.contains(spelt);
    });
  }
  for (const std::string& entry : given.entries()) {
    if (action == "REMOVE" && !dropped.contains(spelling(given, entry)))
      fail_not_found(entry + " is not on the list");
  }
  std::ranges::copy(added, std::back_inserter(entries[given["WARN"]]));

  dbq::delete_rules(session.connection, {given.profile, given.type});
  for (const auto& [warn, list] : entries) {
    if (list.empty()) continue;
    const Rule rule(
        given.profile, given.type,
        {{given.list_name(), fmt::to_string(fmt::join(list, ","))}, {"WARN", warn}, {"DESCR", descriptions[warn]}});
    // The others have been compared before, and only ranges can overlap.
    for (const auto& one : given.addresses) {
      if (action == "REMOVE" || warn != given["WARN"] || !one.stem()) continue;
      for (const auto& other : rule.addresses) refuse_overlap(one, other);
    }
    dbq::store_rule(session.connection, {rule.profile, rule.type, rule.attributes}, rule.identity(), std::nullopt);
  }
  for (const std::string& entry : inherited) {
    if (std::ranges::count(given.entries(), entry) == 0)
      session.note(fmt::format("only the most specific profile's list counts, so {} is no longer blocked on {}",
                               entry, given.profile));
  }
}

bool show_rule(Session& session, const Command& command, const Rule& rule) {
  Fields fields{{"CHLAUTH", rule.profile}, {"TYPE", rule.type}};
  Fields unstated;
  for (const mqsc::Attribute& each : mqsc::rule_attributes()) {
    const bool stated = each.name == "USERSRC" ? !rule.is_list() : rule.attributes.contains(each.name);
    if (stated || each.name == "WARN" || each.name == "DESCR")
      (stated ? fields : unstated).push_back({each.name, rule[each.name]});
  }
  const std::size_t always = fields.size();
  std::ranges::copy(unstated, std::back_inserter(fields));
  return session.show(command, amq::channel_rule, "channel authentication record", fields, always);
}

security::Applicant applicant_of(const Command& command) {
  if (!command.has("ADDRESS") || command.has("CLNTUSER") == command.has("QMNAME"))
    throw Failure(failures::bad_value, "MATCH(RUNCHECK) needs ADDRESS, and one of CLNTUSER and QMNAME");
  for (const std::string& value : {command.name, command["ADDRESS"], command["CLNTUSER"], command["QMNAME"]}) {
    if (value.find('*') != std::string::npos)
      throw Failure(
          failures::generic_runcheck,
          fmt::format("MATCH(RUNCHECK) needs real values, and {} is generic (3350 MQRCCF_CHLAUTH_RUNCHECK_ERROR)",
                      value));
  }
  security::Applicant applicant{command.name, security::Address::parse(command["ADDRESS"]), command["CLNTUSER"]};
  applicant.queue_manager = command["QMNAME"];
  if (!command["SSLPEER"].empty()) applicant.subject = security::PeerName::parse(command["SSLPEER"]);
  if (!command["SSLCERTI"].empty()) applicant.issuer = security::PeerName::parse(command["SSLCERTI"]);
  return applicant;
}

// What would stop a live connection before the records were looked at. It is empty if nothing would.
std::string earlier_obstacle(const security::Policy& policy, const security::Applicant& applicant) {
  const mqsc::Object& channel = policy.channels.at(applicant.channel);
  const bool tls = !channel["SSLCIPH"].empty();
  if (tls && channel["SSLCAUTH"] == "REQUIRED" && !applicant.subject && channel.serves_clients())
    return "the channel demands a certificate; give its name as SSLPEER";
  if (applicant.password_user.empty()) return {};
  const auto account = policy.accounts.find(applicant.password_user);
  if (account == policy.accounts.end() || account->second.password.empty()) {
    // Its certificate could give it that name.
    return applicant.subject ? "" : fmt::format("there is no user '{}' with a password", applicant.password_user);
  }
  return tls || applicant.address.is_loopback()
             ? ""
             : "the channel has no SSLCIPH, so it takes no password from that address";
}

void run_check(Session& session, const Command& command) {
  using Outcome = security::Finding::Outcome;
  security::Applicant applicant = applicant_of(command);
  security::Policy policy = load_policy(session.connection);
  const bool is_defined = policy.channels.contains(command.name);
  if (!is_defined) {
    session.note(
        fmt::format("channel {} is not defined, so a connection would get 2540; it is taken as one with no MCAUSER",
                    command.name));
    policy.channels[command.name] = {
        "CHANNEL", command.name, {{"CHLTYPE", command.has("QMNAME") ? "RCVR" : "SVRCONN"}}};
  }
  if (policy.channels[command.name].serves_clients() == command.has("QMNAME"))
    throw Failure(failures::bad_value, "CLNTUSER is for SVRCONN and AMQP channels, and QMNAME for the others");
  if (!policy.checks_passwords() && !applicant.password_user.empty()) {
    session.note("CONNAUTH checks no passwords, so a client can have no name but its certificate's");
    applicant.password_user.clear();
  }
  const std::string obstacle =
      is_defined ? earlier_obstacle(policy, applicant) : "there is no channel " + command.name;
  if (is_defined && !obstacle.empty()) session.note(obstacle);
  const security::Verdict verdict = security::admit(policy, applicant);
  for (const security::Finding& finding : verdict.findings) {
    if (finding.rule != nullptr && finding.step != security::Finding::Step::password)
      show_rule(session, command, *finding.rule);
  }
  session.note("compared: " + applicant.describe());
  for (const security::Finding& finding : verdict.findings) session.note(finding.describe());
  const auto unauthorized = verdict.admitted() ? check_connect(session.connection, verdict.user) : std::nullopt;
  if (unauthorized) session.note("step authority refuses (AMQ8077): " + *unauthorized);
  if (verdict.findings.back().outcome != Outcome::refused)
    session.say(amq::channel_user, fmt::format("Channel will run using MCAUSER('{}')", verdict.user));
  const MqReason reason = verdict.admitted() ? MqReason::not_authorized : verdict.findings.back().reason;
  if (!verdict.admitted() || unauthorized)
    return session.note(
        fmt::format("the connection would be refused with {} {}", static_cast<int>(reason), name_of(reason)));
  session.note(obstacle.empty() ? "with these values, the connection would be admitted"
                                : "the records would let it in, but the connection would be refused: " + obstacle);
}

}  // namespace

void check_rule(const Command& command) {
  if (!command.has("TYPE")) throw Failure(failures::bad_value, "SET CHLAUTH needs TYPE");
  if (command["ACTION"] != "REMOVEALL") rule_of(command);
  if (command["ACTION"] == "REMOVEALL" && !command.attributes.empty())
    throw Failure(failures::bad_value,
                  "ACTION(REMOVEALL) removes every record of the profile and type, and takes no other values");
}

void set_rule(Session& session, const Command& command) {
  session.demand_administrator();
  session.say(amq::channel_rule_set, "Channel authentication record set");
  if (command["ACTION"] == "REMOVEALL") {
    session.note(
        fmt::format("records removed: {}", dbq::delete_rules(session.connection, {command.name, command["TYPE"]})));
  } else if (const Rule rule = rule_of(command); rule.is_list()) {
    set_list(session, rule, command["ACTION"]);
  } else {
    set_map(session, rule, command["ACTION"]);
  }
}

void display_rules(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  if ((*dbq::find_object(session.connection, "QMGR", ""))["CHLAUTH"] == "DISABLED")
    session.say(amq::channel_rules_disabled, "Display channel authentication record details - currently disabled");
  const std::string& match = command["MATCH"];
  if (match == "RUNCHECK") return run_check(session, command);
  for (const char* keyword : {"ADDRESS", "CLNTUSER", "QMNAME", "SSLPEER", "SSLCERTI"}) {
    if (command.has(keyword))
      throw Failure(failures::bad_value, fmt::format("{}(...) needs MATCH(RUNCHECK)", keyword));
  }
  bool any = false;
  for (const Rule& rule : load_rules(session.connection, {})) {
    const bool named =
        match == "GENERIC" ? security::matches_generic(command.name, rule.profile) : rule.profile == command.name;
    const bool applies = match == "ALL" && (security::matches_generic(rule.profile, command.name) ||
                                            security::matches_generic(command.name, rule.profile));
    if ((named || applies) && (command["TYPE"] == "ALL" || command["TYPE"] == rule.type))
      any |= show_rule(session, command, rule);
  }
  if (!any) fail_not_found(command.name);
}

}  // namespace tpmon::admin
