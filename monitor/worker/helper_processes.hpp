#pragma once

// A process that a service starts, by fork, system, popen or posix_spawn, gets nothing of the monitor's.

#include "dbq/pg/connection.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::worker {

// Once, in a process that runs modules, before it has other threads.
void prepare_for_helpers();
void withhold_from_helpers(SharedState& shared);

// A forked child loses its copy of the connection's socket. It could otherwise write into the monitor's session, or
// keep that session and its locks after the worker has died.
void withhold_from_helpers(const dbq::Connection& connection);

}  // namespace tpmon::worker
