#pragma once

// Words for the rows of dbq.queues.

#include "dbq/json.hpp"

namespace tpmon::cli {

std::string age(const dbq::Json& seconds);
// Why the queue is not moving or takes no puts; empty if neither.
std::string cause_of(const dbq::Json& row);

}  // namespace tpmon::cli
