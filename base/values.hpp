#pragma once

// Numbers, durations and names as users write them. The parsers throw Error(Reason::usage).

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace tpmon {

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest);

// "250ms", "1.5s", "5 min", "2h", "7d". A bare number is seconds.
std::chrono::milliseconds parse_duration(std::string_view text);
std::string format_duration(std::chrono::milliseconds duration);

constexpr std::size_t longest_object_name = 48;
// By MQ's rule: letters, digits and . / _ %
bool is_object_name(std::string_view text, std::size_t longest);

}  // namespace tpmon
