#pragma once

// The rows of dbq.queues as the commands that watch queues show them.

#include "dbq/status.hpp"
#include "monitor/cli/context.hpp"

namespace tpmon::cli {

// Each queue at its home, followed by any of its messages that are still on their way there.
dbq::Json gather(Context& context, const dbq::QueueFilter& filter);
// "90s", "3min".
std::string age(const dbq::Json& seconds);
// "stopped: ...", or nothing for a queue that moves and takes puts.
std::string cause_of(const dbq::Json& row);

}  // namespace tpmon::cli
