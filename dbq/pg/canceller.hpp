#pragma once

#include <functional>

#include "base/sqlstates.hpp"
#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// Asks the server to cancel whatever statement the connection is running. Any thread may call it, at any time.
std::function<void()> canceller_of(const Connection& connection);

inline bool was_cancelled(const Error& error) {
  return error.sqlstate() == sqlstate_of("cancelled");
}

}  // namespace tpmon::dbq
