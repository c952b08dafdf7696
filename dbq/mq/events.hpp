#pragma once

// Event messages and the activity trace, neither of which may hold up the work.

#include <span>

#include "dbq/pg/connection.hpp"
#include "definitions/ini/trace_rules.hpp"

namespace tpmon::dbq {

// Returns how many the queue took. The rest are dropped.
std::size_t raise_events(Connection& connection, const std::string& queue, std::span<const std::string> bodies);

struct TraceOrders {
  std::string manager;
  std::string altered_at;  // By the last ALTER QMGR.
  definitions::TraceSwitches switches;
  bool as_pcf = false;
};
TraceOrders trace_orders(Connection& connection);

}  // namespace tpmon::dbq
