#include "definitions/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "definitions/error.hpp"

namespace tpmon::definitions {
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

bool same_letter(char left, char right) {
  return std::tolower(static_cast<unsigned char>(left)) == std::tolower(static_cast<unsigned char>(right));
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (same_letter(letter, to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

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

std::string upper_case(std::string_view text) {
  return boost::to_upper_copy(std::string(text));
}

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (!text.empty()) boost::split(parts, text, [&](char letter) { return letter == separator; });
  return parts;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, same_letter);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? std::string_view{}
                                         : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string counted(std::int64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& known) {
  constexpr std::size_t longest_name = 64;
  if (wrong.size() > longest_name) return {};
  std::size_t nearest = std::max<std::size_t>(2, wrong.size() / 3) + 1;
  std::string result;
  for (const std::string& name : known) {
    if (std::max(name.size(), wrong.size()) - std::min(name.size(), wrong.size()) >= nearest) continue;
    const std::size_t distance = edit_distance(wrong, name);
    if (distance < nearest && distance < name.size()) {
      nearest = distance;
      result = fmt::format("; did you mean {}?", name);
    }
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\n') {
      result += "\\n";
    } else if (byte < ' ' || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += letter;
    }
  }
  return result;
}

}  // namespace tpmon::definitions
