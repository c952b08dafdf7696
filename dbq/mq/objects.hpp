#pragma once

// MQSC's objects and channel authentication records. Changes run in the caller's transaction, between
// begin_change() and record_change().

#include <map>
#include <optional>
#include <set>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"
#include "definitions/mqsc/kinds.hpp"

namespace tpmon::dbq {

// Waits for every other change to the catalog.
void begin_change(Connection& connection);
// Tells the gateways and the audit log. `queue` may be empty.
void record_change(Connection& connection, const Actor& actor, const std::string& queue, const std::string& action);

// By name. The name may end in '*'.
std::vector<mqsc::Object> list_objects(Connection& connection, const std::string& family, const std::string& name);
std::optional<mqsc::Object> find_object(Connection& connection, const std::string& family, const std::string& name);
// A local queue's PUT and GET are not stored here: they are its write-inhibit and read-stop.
void store_object(Connection& connection, const mqsc::Object& object);
// A local queue's BOTHRESH and BOQNAME, for the monitors that serve it in this database.
void store_backout(Connection& connection, const mqsc::Object& queue);
// Its started, stopped and generation.
void store_state(Connection& connection, const mqsc::Object& object);
// With the authority records of its own name, if asked.
void delete_object(Connection& connection, const mqsc::Object& object, bool with_records);
// Those with CONTROL(QMGR) or CONTROL(STARTONLY).
void start_controlled_listeners(Connection& connection);

// The local queues that fit the name and whose homes are other databases, by home.
std::map<std::string, std::set<std::string>> queues_elsewhere(Connection& connection, const std::string& name);
bool is_in_a_group(Connection& connection, const std::string& queue);
bool is_group(Connection& connection, const std::string& name);
// Returns how many messages it discarded.
std::int64_t clear_queue(Connection& connection, const std::string& queue);
// The queue, depth, oldest_age_s, uncommitted and reason of each local queue that fits the generic name.
Json queue_status(Connection& connection, const std::string& name);

struct StoredRule {
  std::string profile;
  std::string type;
  mqsc::Attributes attributes;
};
struct RuleFilter {
  std::optional<std::string> profile;
  std::optional<std::string> type;
  std::optional<std::string> identity;
  std::optional<std::string> stem;
};
std::vector<StoredRule> list_rules(Connection& connection, const RuleFilter& filter = {});
void store_rule(Connection& connection, const StoredRule& rule, const std::string& identity,
                const std::optional<std::string>& stem);
// Returns how many there were.
std::int64_t delete_rules(Connection& connection, const RuleFilter& filter);

}  // namespace tpmon::dbq
