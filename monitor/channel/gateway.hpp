#pragma once

#include "monitor/runtime/gateway_process.hpp"

namespace tpmon::channel {

// The gateway process. See runtime::GatewayMain.
void run_gateway(const runtime::GatewaySetup& setup);

}  // namespace tpmon::channel
