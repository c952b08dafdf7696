#include "base/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon {
namespace {

struct Unit {
  std::int64_t milliseconds;
  std::array<std::string_view, 4> names;
};

constexpr std::array<Unit, 5> units{{
    {86'400'000, {"d", "d", "day", "days"}},
    {3'600'000, {"h", "hr", "hour", "hours"}},
    {60'000, {"min", "m", "minute", "minutes"}},
    {1'000, {"s", "sec", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
}};
constexpr double longest_duration_ms = 36'500.0 * 86'400'000;

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest) {
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc{} || end != text.end() || value < lowest || value > highest) {
    throw Error(Reason::usage, fmt::format("'{}' is not a whole number from {} to {}", text, lowest, highest));
  }
  return value;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  double amount = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  const std::string_view name = end == text.end() ? "s" : trim({end, text.end()});
  for (const Unit& unit : units) {
    const double total = amount * static_cast<double>(unit.milliseconds);
    const bool named =
        std::ranges::any_of(unit.names, [&](auto known) { return equal_ignoring_case(known, name); });
    if (failure == std::errc{} && named && total >= 0 && total <= longest_duration_ms) {
      return std::chrono::milliseconds(std::llround(total));
    }
  }
  throw Error(Reason::usage,
              fmt::format("'{}' is not a duration such as 250ms, 30s, 5min, 2h or 7d (at most 100 years)", text));
}

std::string format_duration(std::chrono::milliseconds duration) {
  if (duration.count() == 0) return "0s";
  const auto* unit =
      std::ranges::find_if(units, [&](const Unit& each) { return duration.count() % each.milliseconds == 0; });
  return fmt::format("{}{}", duration.count() / unit->milliseconds, unit->names[0]);
}

bool is_object_name(std::string_view text, std::size_t longest) {
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '/' || letter == '_' || letter == '%';
  });
}

}  // namespace tpmon
