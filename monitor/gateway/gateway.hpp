#pragma once

#include "monitor/supervisor/side_process.hpp"

namespace tpmon::gateway {

// The gateway process. See supervisor::SideMain.
void run_gateway(const supervisor::SideSetup& setup);

}  // namespace tpmon::gateway
