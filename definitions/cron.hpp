#pragma once

// The five fields of a cron line: minute, hour, day of the month, month and day of the week.

#include <set>
#include <string>

namespace tpmon::definitions {

struct Cron {
  std::set<int> minutes;
  std::set<int> hours;
  std::set<int> days;
  std::set<int> months;
  std::set<int> weekdays;   // Sunday is 0.
  bool either_day = false;  // Both kinds of day are named, so a day needs to be only one of them.
};

// Throws Error(Reason::usage), also for one that names no day that exists.
Cron parse_cron(const std::string& text);

}  // namespace tpmon::definitions
