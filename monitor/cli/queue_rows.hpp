#pragma once

// Words for the rows of dbq.queues.

#include <string>
#include <vector>

#include "base/json.hpp"

namespace tpmon::cli {

std::string age(const Json& seconds);
// Why the queue or some of its keys are not moving, or why it takes no puts; empty if all is well.
std::string cause_of(const Json& row);
// For a row that admin::add_held_keys() has added to.
std::vector<std::string> held_key_lines(const Json& row);
// The same for admin::add_waiting_keys().
std::vector<std::string> waiting_key_lines(const Json& row);

}  // namespace tpmon::cli
