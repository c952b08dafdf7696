// Cron lines, and times as users write them.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/values.hpp"
#include "definitions/cron.hpp"

namespace tpmon::test {
namespace {

template <class Read>
void expect_each(Read read, std::initializer_list<std::pair<const char*, const char*>> table) {
  for (const auto& [text, expected] : table) {
    try {
      EXPECT_EQ(read(text), expected) << text;
    } catch (const Error& error) {
      EXPECT_THAT(std::string("!") + error.what(), testing::ContainsRegex(std::string("^!.*") + (expected + 1)))
          << text;
      EXPECT_EQ(expected[0], '!') << text;
    }
  }
}

TEST(CronLine, GivesItsValuesOrNamesItsFault) {
  const auto read = [](const char* text) {
    const definitions::Cron cron = definitions::parse_cron(text);
    const auto shown = [](const std::set<int>& values, std::size_t all) {
      return values.size() == all ? "*" : fmt::to_string(fmt::join(values, ","));
    };
    return fmt::format("{} {} {} {} {}{}", shown(cron.minutes, 60), shown(cron.hours, 24), shown(cron.days, 31),
                       shown(cron.months, 12), shown(cron.weekdays, 7), cron.either_day ? " either" : "");
  };
  expect_each(read, {{"30 23 * * MON-FRI", "30 23 * * 1,2,3,4,5"},
                     {"*/20  1-7/3 * jan,DEC 7", "0,20,40 1,4,7 * 1,12 0"},
                     {"50/5 00 1,15 * FRI-SUN", "50,55 0 1,15 * 0,5,6 either"},
                     {"0 0 29 2 *", "0 0 29 2 *"},
                     {"@daily", "0 0 * * *"},
                     {"0 0 30 2 *", "!no day that exists"},
                     {"0 0 0 * * *", "!not five fields"},
                     {"60 * * * *", "!in the minute, '60'"},
                     {"* 22-2 * * *", "!runs backwards"},
                     {"*/0 * * * *", "!in the minute"},
                     {"1, * * * *", "!in the minute"},
                     {"* * L * *", "!in the day of the month"}});
}

TEST(WrittenTime, IsOneInstantOrIsRefused) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  expect_each([](const char* text) { return format_time(parse_time(text)); },
              {{"2027-03-01T09:00+09:00", "2027-03-01T00:00:00Z"},
               {"2027-03-01 09:00:01.25-0330", "2027-03-01T12:30:01.250000Z"},
               {"2027-03-01 09:00:00-00:30", "2027-03-01T09:30:00Z"},
               {"2027-03-01 09:00:00+00", "2027-03-01T09:00:00Z"},
               {"2027-03-01", "2027-02-28T23:00:00Z"},
               {"2027-07-01 09:00", "2027-07-01T07:00:00Z"},
               {"2027-03-28 02:30", "!skipped or repeated"},
               {"2027-10-31 02:30", "!skipped or repeated"},
               {"2027-02-29 09:00Z", "!no time that exists"},
               {"01/02/2027", "!not a time such as"}});
  setenv("TZ", "Asia/Tokio", 1);
  expect_each([](const char* text) { return format_time(parse_time(text)); },
              {{"2027-03-01 09:00", "!TZ is Asia/Tokio"}, {"2027-03-01 09:00Z", "2027-03-01T09:00:00Z"}});
  unsetenv("TZ");
}

}  // namespace
}  // namespace tpmon::test
