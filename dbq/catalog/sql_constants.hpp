#pragma once

#include <string>
#include <string_view>

namespace tpmon::dbq {

// The SQL with a literal in place of each ${name}: an error code, a limit, or MQ's reason codes.
std::string with_constants(std::string_view sql);

}  // namespace tpmon::dbq
