#pragma once

// What the commands that change queues, keys and dead letters have in common.

#include "monitor/cli/context.hpp"

namespace tpmon::cli {

// The rows that admin::change_queues() returns.
void print_changes(const Context& context, const Json& results, const std::string& prefix = {});
// The bytes of the file that --body names.
std::optional<std::string> corrected_body(const Arguments& arguments);

}  // namespace tpmon::cli
