#pragma once

// /metrics and /readyz. docs/monitoring.md describes each metric.

#include "monitor/console/http.hpp"
#include "monitor/supervisor/side_process.hpp"

namespace tpmon::console {

// With a database down, it still has the monitor's own counters.
Response metrics(const supervisor::SideSetup& setup);
Response readiness(const supervisor::SideSetup& setup);

}  // namespace tpmon::console
