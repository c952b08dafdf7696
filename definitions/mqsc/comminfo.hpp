#pragma once

// The values of a COMMINFO that are more than a number or a choice. These throw Error(Reason::usage).

#include <optional>
#include <string>

namespace tpmon::definitions {

void check_group_address(const std::string& text);
// Nothing for ASPUB.
std::optional<int> parse_ccsid(const std::string& text);
std::optional<int> parse_encoding(const std::string& text);

}  // namespace tpmon::definitions
