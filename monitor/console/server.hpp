// The process that serves the web console, the metrics and the health checks.
#pragma once

#include "monitor/supervisor/side_process.hpp"

namespace tpmon::console {

// Throws Error(Reason::definitions) if the console's certificate or key cannot be used.
void check_settings(const definitions::Definitions& definitions);

void run_console(const supervisor::SideSetup& setup);

}  // namespace tpmon::console
