#pragma once

#include "monitor/worker/worker.hpp"

namespace tpmon::worker {

// Serves turns until the scheduler closes, on a thread that is replaced whenever a service ends it.
void keep_service_thread(Worker& worker, Slot& slot);

}  // namespace tpmon::worker
