#pragma once

// Words for the rows of dbq.queues.

#include "base/json.hpp"

namespace tpmon::cli {

std::string age(const Json& seconds);
// Why the queue is not moving or takes no puts; empty if neither.
std::string cause_of(const Json& row);

}  // namespace tpmon::cli
