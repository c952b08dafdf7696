#pragma once

// Numbers, durations and names as users write them. The parsers throw Error(Reason::usage).

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon::definitions {

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest);

// "250ms", "1.5s", "5 min", "2h", "7d". A bare number is seconds.
std::chrono::milliseconds parse_duration(std::string_view text);
std::string format_duration(std::chrono::milliseconds duration);

constexpr std::size_t longest_object_name = 48;
// By MQ's rule: letters, digits and . / _ %
bool is_object_name(std::string_view text, std::size_t longest);

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);
// An empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
bool equal_ignoring_case(std::string_view left, std::string_view right);
std::string_view trim(std::string_view text);

// "3 records", "1 record".
std::string counted(std::int64_t count, const std::string& noun);

// "; did you mean X?" for the known name nearest to a misspelt one, or nothing when none is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& known);

// The text with control characters escaped, so that it stays on its line of a log or a terminal.
std::string printable(std::string_view text);

}  // namespace tpmon::definitions
