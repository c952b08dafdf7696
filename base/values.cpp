#include "base/values.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <regex>
#include <set>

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

namespace {

// The C library takes a name that it cannot find for UTC. A TZ with a digit in it may be a rule, and no name.
void check_time_zone() {
  const char* given = std::getenv("TZ");
  const std::string zone = given == nullptr ? "" : given + (*given == ':' ? 1 : 0);
  if (zone.empty() || zone == "UTC" || zone.find_first_of("0123456789") != std::string::npos) return;
  const char* directory = std::getenv("TZDIR");
  std::error_code missing;
  if (!is_regular_file(std::filesystem::path(directory == nullptr ? "/usr/share/zoneinfo" : directory) / zone,
                       missing))
    throw Error(Reason::usage, "TZ is " + printable(zone) + ", which is no time zone that this host knows");
}

}  // namespace

Timestamp parse_time(const std::string& text) {
  using namespace std::chrono;
  static const std::regex form(
      R"((\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)? ?(Z|UTC|([+-]\d\d)(?::?([0-5]\d))?)?)");
  const auto wrong = [&](const char* problem) {
    return Error(Reason::usage, "'" + printable(text) + "' " + problem);
  };
  std::smatch parts;
  if (text.size() > 64 || !std::regex_match(text, parts, form))
    throw wrong("is not a time such as 2027-03-01T09:00+09:00");
  const auto part = [&](int place) { return parts[place].matched ? std::stoi(parts[place]) : 0; };
  const year_month_day date(year(part(1)), month(part(2)), day(part(3)));
  if (!date.ok() || part(1) == 0 || part(4) > 23 || part(5) > 59 || part(6) > 59 || std::abs(part(9)) > 15)
    throw wrong("is no time that exists");
  const microseconds fraction(std::stoi((parts[7].str() + "000000").substr(0, 6)));
  if (parts[8].matched) {
    const minutes offset(part(9) * 60 + (parts[9].str().starts_with('-') ? -part(10) : part(10)));
    return sys_days(date) + hours(part(4)) + minutes(part(5)) + seconds(part(6)) + fraction - offset;
  }
  check_time_zone();
  std::set<std::time_t> readings;
  for (const int is_summer : {0, 1}) {
    std::tm local{part(6), part(5), part(4), part(3), part(2) - 1, part(1) - 1900, 0, 0, is_summer};
    const std::time_t time = std::mktime(&local);
    if (local.tm_hour == part(4) && local.tm_min == part(5)) readings.insert(time);
  }
  if (readings.size() != 1)
    throw wrong("is skipped or repeated when the clocks change here, so it needs an offset such as +01:00");
  return sys_seconds(seconds(*readings.begin())) + fraction;
}

std::string format_time(Timestamp time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const auto fraction = (time - whole).count();
  return fmt::format("{:%FT%T}{}Z", fmt::gmtime(std::time_t{whole.time_since_epoch().count()}),
                     fraction == 0 ? "" : fmt::format(".{:06}", fraction));
}

ByteRange parse_byte_range(std::string_view text, std::size_t highest) try {
  const std::size_t dash = text.find('-');
  const auto last = static_cast<std::int64_t>(highest);
  const auto from = parse_integer(trim(text.substr(0, dash)), 1, last);
  const auto to = dash == std::string_view::npos ? from : parse_integer(trim(text.substr(dash + 1)), from, last);
  return {static_cast<std::size_t>(from), static_cast<std::size_t>(to)};
} catch (const Error&) {
  throw Error(Reason::usage, fmt::format("'{}' is not FROM-TO, such as 1-10, within bytes 1 to {}", text, highest));
}

char parse_separator(std::string_view text) {
  if (equal_ignoring_case(text, "tab") || text == "\\t" || text == "\t") return '\t';
  if (text.size() != 1 || text == "\"" || std::ispunct(static_cast<unsigned char>(text[0])) == 0)
    throw Error(Reason::usage,
                fmt::format("'{}' is not one mark, such as ; or |, or the word tab", printable(text)));
  return text[0];
}

bool is_object_name(std::string_view text, std::size_t longest) {
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '/' || letter == '_' || letter == '%';
  });
}

}  // namespace tpmon
