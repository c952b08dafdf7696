#pragma once

#include <string>
#include <vector>

#include "dbq/connection.hpp"

namespace tpmon::dbq {

// Whether tpmon's schema is there. Throws if it is in another format than this program's.
bool has_schema(Connection& connection);
void require_schema(Connection& connection);
// Whether it is there, in an older format.
bool is_outdated(Connection& connection);
void refuse_newer_format(std::int64_t version);

// Waits for any other transaction that applies definitions, and shuts the next one out until this one ends.
void lock_for_apply(Connection& connection);

// Creates or migrates the schema, and sets its privileges, inside the caller's transaction. Returns what it
// did. Throws Error(Reason::not_yet) sooner than wait for a table's lock.
std::vector<std::string> migrate(Connection& connection);

}  // namespace tpmon::dbq
