#pragma once

// The channel profiles and queue manager names of channel authentication records, in which '*' is any text.

#include <string_view>
#include <vector>

namespace tpmon::security {

bool matches_generic(std::string_view pattern, std::string_view name);
// Of two patterns that match one name, the more specific has the higher rank.
std::vector<int> generic_rank(std::string_view pattern);
bool is_generic_name(std::string_view pattern, std::size_t longest);

}  // namespace tpmon::security
