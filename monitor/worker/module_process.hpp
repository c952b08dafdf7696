#pragma once

namespace tpmon::worker {

// The life of a process that serves a module's attempts, one at a time, until its input ends.
[[noreturn]] void run_module_process();

}  // namespace tpmon::worker
