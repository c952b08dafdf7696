#pragma once

// /metrics and /readyz. docs/monitoring.md describes each metric.

#include "monitor/console/http.hpp"
#include "monitor/runtime/side_process.hpp"

namespace tpmon::console {

// With a database down, it still has the monitor's own counters.
Response metrics(const runtime::SideSetup& setup);
Response readiness(const runtime::SideSetup& setup);

}  // namespace tpmon::console
