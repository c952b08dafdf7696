#pragma once

// The security policy as the database has it.

#include "dbq/mq/objects.hpp"
#include "dbq/pg/connection.hpp"
#include "monitor/security/admission.hpp"

namespace tpmon::admin {

std::vector<security::Rule> load_rules(dbq::Connection& connection, const dbq::RuleFilter& filter = {});

// From one snapshot, if the caller's transaction has only one.
security::Policy load_policy(dbq::Connection& connection);

// The last step of admission. Returns why the user may not connect, or nothing if it may.
std::optional<std::string> check_connect(dbq::Connection& connection, const std::string& user);

// The users that a wider profile blocks on this one's channels, for as long as this one has no BLOCKUSER list of
// its own.
std::vector<std::string> inherited_blocks(dbq::Connection& connection, const std::string& profile);

}  // namespace tpmon::admin
