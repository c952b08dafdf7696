#include "definitions/cron.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>
#include <sstream>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon::definitions {
namespace {

struct CronField {
  const char* noun;
  int lowest;
  int highest;
  std::string_view names;  // For the values from the lowest, with commas between.

  [[nodiscard]] int value(const std::string& text) const {
    const std::vector<std::string> known = split(names, ',');
    const auto named = std::ranges::find(known, upper_case(text));
    return static_cast<int>(named != known.end() ? lowest + (named - known.begin())
                                                 : parse_integer(text, lowest, highest));
  }

  // "*", "5", "1-5", and any of those with a step such as "/10".
  void add(const std::string& item, std::set<int>& values) const {
    const std::size_t slash = item.find('/');
    const bool has_step = slash != std::string::npos;
    const std::string range = item.substr(0, slash);
    const std::size_t dash = range.find('-');
    const int first = range == "*" ? lowest : value(range.substr(0, dash));
    int last = dash != std::string::npos  ? value(range.substr(dash + 1))
               : range == "*" || has_step ? highest
                                          : first;
    // Sunday may end a range of days, as well as start one.
    if (highest == 7 && last == 0 && first > 0) last = 7;
    if (last < first) throw Error(Reason::usage, "'" + range + "' runs backwards");
    const auto step = has_step ? static_cast<int>(parse_integer(item.substr(slash + 1), 1, highest)) : 1;
    for (int each = first; each <= last; each += step) values.insert(highest == 7 ? each % 7 : each);
  }

  [[nodiscard]] std::set<int> values(const std::string& text) const try {
    std::set<int> all;
    for (const std::string& item : split(text, ',')) add(item, all);
    return all;
  } catch (const Error& error) {
    throw Error(Reason::usage, fmt::format("in the {}, {}", noun, error.what()));
  }
};

}  // namespace

Cron parse_cron(const std::string& text) {
  static const std::map<std::string, std::string> shorthands{{"@hourly", "0 * * * *"},
                                                             {"@daily", "0 0 * * *"},
                                                             {"@weekly", "0 0 * * 0"},
                                                             {"@monthly", "0 0 1 * *"},
                                                             {"@yearly", "0 0 1 1 *"}};
  std::istringstream line(shorthands.contains(text) ? shorthands.at(text) : text);
  const std::vector<std::string> fields(std::istream_iterator<std::string>{line}, {});
  if (fields.size() != 5)
    throw Error(Reason::usage,
                "'" + text + "' is not five fields: minute, hour, day of the month, month and day of the week");
  Cron cron{CronField{"minute", 0, 59}.values(fields[0]),
            CronField{"hour", 0, 23}.values(fields[1]),
            CronField{"day of the month", 1, 31}.values(fields[2]),
            CronField{"month", 1, 12, "JAN,FEB,MAR,APR,MAY,JUN,JUL,AUG,SEP,OCT,NOV,DEC"}.values(fields[3]),
            CronField{"day of the week", 0, 7, "SUN,MON,TUE,WED,THU,FRI,SAT"}.values(fields[4]),
            !fields[2].starts_with('*') && !fields[4].starts_with('*')};
  const auto has_first_day = [&](int month) {
    return std::chrono::month_day(std::chrono::month(month), std::chrono::day(*cron.days.begin())).ok();
  };
  if (!cron.either_day && std::ranges::none_of(cron.months, has_first_day))
    throw Error(Reason::usage, "'" + text + "' names no day that exists");
  return cron;
}

}  // namespace tpmon::definitions
