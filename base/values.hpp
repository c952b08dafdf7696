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

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;
// "2027-03-01T09:00:00+09:00" or "2027-03-01 09:00Z". With no offset it is this process's local time.
Timestamp parse_time(const std::string& text);
// As ISO 8601, in UTC.
std::string format_time(Timestamp time);

// Counted from 1, and written as "5-14" or "7".
struct ByteRange {
  std::size_t from = 0;
  std::size_t to = 0;

  [[nodiscard]] std::size_t size() const { return to - from + 1; }
  [[nodiscard]] std::string_view of(std::string_view record) const { return record.substr(from - 1, size()); }
};
ByteRange parse_byte_range(std::string_view text, std::size_t highest);

// One ASCII mark, or "tab".
char parse_separator(std::string_view text);

constexpr std::size_t longest_object_name = 48;
// By MQ's rule: letters, digits and . / _ %
bool is_object_name(std::string_view text, std::size_t longest);

}  // namespace tpmon
