#pragma once

#include "monitor/runtime/side_process.hpp"

namespace tpmon::channel {

// The gateway process. See runtime::SideMain.
void run_gateway(const runtime::SideSetup& setup);

}  // namespace tpmon::channel
