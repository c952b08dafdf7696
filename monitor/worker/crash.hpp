#pragma once

// A service thread that takes the worker down marks its slot first, so that only its queue is blamed.

#include "monitor/worker/shared_state.hpp"

namespace tpmon::worker {

// Once, in the worker.
void install_crash_handlers();

// Ties the calling thread to its slot for the rest of the thread's life.
void watch_this_thread(Slot& slot);

[[noreturn]] void end_worker(Slot& slot, Slot::Mark mark, long code);

}  // namespace tpmon::worker
