#pragma once

// `tpmon run`: a small process with no user code, which keeps its children alive, and blames the right
// message when the worker dies. It has one thread, so that it can fork.

#include <functional>

#include "dbq/pg/ids.hpp"
#include "dbq/queue/databases.hpp"
#include "definitions/model.hpp"
#include "monitor/supervisor/side_process.hpp"

namespace tpmon::supervisor {

struct RunOptions {
  bool apply = true;
  bool until_empty = false;
  bool progress_line = false;
  bool wait_for_database = false;  // At the start. Once started, a monitor always waits.
  dbq::Actor actor;
  std::function<void(dbq::MonitorId)> on_ready;
  SideMain gateway;  // Without one, the monitor serves no channels.
  SideMain console;  // The console and the metrics.
};

// Returns when the monitor has ended. Throws if it could not start, or if --until-empty left messages.
void run_monitor(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
                 const RunOptions& options);

}  // namespace tpmon::supervisor
