#pragma once

#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// Creates or migrates the schema, and sets its privileges, inside the caller's transaction. Returns what it
// did. Throws Error(Reason::not_yet) sooner than wait for a table's lock.
std::vector<std::string> migrate(Connection& connection);

}  // namespace tpmon::dbq
