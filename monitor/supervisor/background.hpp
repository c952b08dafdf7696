#pragma once

// `tpmon start`: a monitor in a session of its own.

#include <sys/types.h>

#include "monitor/supervisor/supervisor.hpp"

namespace tpmon::supervisor {

struct Started {
  dbq::MonitorId instance;
  pid_t pid;
};

// Returns when it is serving, and throws whatever kept it from starting.
Started start_in_background(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
                            RunOptions options, const std::string& log_path);

}  // namespace tpmon::supervisor
