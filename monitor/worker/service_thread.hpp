#pragma once

#include "monitor/worker/worker.hpp"

namespace tpmon::worker {

// Serves turns until the scheduler closes, on a thread that is replaced whenever a service ends it.
void keep_service_thread(Worker& worker, Slot& slot);
// The same for the threads that wait for services' processes. It starts as many as their lanes need.
void keep_process_threads(Worker& worker);

}  // namespace tpmon::worker
