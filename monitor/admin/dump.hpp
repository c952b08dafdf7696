#pragma once

#include <functional>

#include "dbq/pg/connection.hpp"

namespace tpmon::admin {

// Gives the MQSC commands that make every object and record as it is now. They may be run any number of times.
// Users are left out, as are temporary queues.
void dump(dbq::Connection& connection, const std::function<void(const std::string&)>& output);

}  // namespace tpmon::admin
