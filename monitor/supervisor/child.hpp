#pragma once

#include <sys/types.h>

#include <string>

namespace tpmon::supervisor {

// Like fork(), for a child that dies with the supervisor and has none of its connections.
pid_t fork_child(const std::string& what);

}  // namespace tpmon::supervisor
