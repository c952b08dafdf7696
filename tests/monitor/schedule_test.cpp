// Schedules: their ticks, what happens to those that are missed, and their commands.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Schedules : public System {
 protected:
  void define_schedule(const std::string& settings) {
    define("groups: {U: {access: user, queues: [OUT]}}\nschedules:\n  S: {queue: OUT, " + settings + "}\n");
  }
  // The next ones after that time, by the clocks of the schedule's zone.
  std::string ticks_after(const std::string& time, int count) {
    return sql(
        fmt::format("WITH RECURSIVE t (at, n) AS (SELECT timestamptz '{}', 0 UNION ALL SELECT "
                    "dbq_store.tick_after(s, at), n + 1 FROM t, dbq_store.schedule s"
                    " WHERE n < {}) SELECT overlay(substr(dbq_store.in_zone(at, zone), 6, 17) PLACING '' FROM 12 "
                    "FOR 3) FROM t, dbq_store.schedule WHERE n > 0 ORDER BY n",
                    time, count));
  }
  // As if no monitor had run since that many ticks ago. Gives each message's count of missed ticks and its age in
  // ticks.
  std::string after_downtime(int ticks) {
    sql(fmt::format("UPDATE dbq_store.schedule SET next_at = next_at - {} * every", ticks));
    ok("tpmon run --until-empty");
    return sql(
        "SELECT properties -> 'missed', (extract(epoch FROM next_at - (properties ->> 'due')::timestamptz) / "
        "extract(epoch FROM every))::int"
        " FROM dbq.get('OUT', 999), dbq_store.schedule");
  }
};

TEST_F(Schedules, Ticks_FollowTheCalendarAndTheClocksOfTheirZone) {
  struct Case {
    const char* settings;
    const char* after;
    const char* ticks;
  };
  for (const auto& [settings, after, ticks] : std::initializer_list<Case>{
           {"cron: 30 23 * * MON-FRI, zone: Asia/Tokyo", "2027-03-04 23:30+09",
            "03-05T23:30+09,03-08T23:30+09,03-09T23:30+09"},
           {"cron: 0 0 13 * FRI", "2027-03-11Z", "03-12T00:00+00,03-13T00:00+00,03-19T00:00+00"},
           {"cron: 0 0 29 2 *", "2027-03-01Z", "02-29T00:00+00,02-29T00:00+00,02-29T00:00+00"},
           // The clocks skip 02:30 on the first of these days, and repeat it on the second.
           {"cron: 30 2 * * *, zone: CET", "2027-03-27 00:00Z", "03-27T02:30+01,03-28T03:30+02,03-29T02:30+02"},
           {"cron: 30 2 * * *, zone: Europe/Berlin", "2027-10-30 00:00Z",
            "10-30T02:30+02,10-31T02:30+01,11-01T02:30+01"},
           {"cron: '30 2,3 * * *', zone: Europe/Berlin", "2027-03-28 00:00Z",
            "03-28T03:30+02,03-29T02:30+02,03-29T03:30+02"},
           {"cron: 30 * * * *, zone: Europe/Berlin", "2027-10-31 00:00Z",
            "10-31T02:30+02,10-31T02:30+01,10-31T03:30+01"},
           {"cron: 30 * * * *, zone: Europe/Berlin", "2027-03-28 00:00Z",
            "03-28T01:30+01,03-28T03:30+02,03-28T04:30+02"},
           {"every: 1h, zone: Europe/Berlin", "2027-10-30 23:10Z", "10-31T02:00+02,10-31T02:00+01,10-31T03:00+01"},
           {"every: 1d, zone: Asia/Tokyo", "2027-03-01Z", "03-02T00:00+09,03-03T00:00+09,03-04T00:00+09"}}) {
    define_schedule(settings);
    EXPECT_EQ(ticks_after(after, 3), ticks) << settings;
  }
  define_schedule("cron: '*/15 * * * *', zone: Europe/Berlin");
  EXPECT_EQ(sql("SELECT passed FROM dbq_store.schedule s, dbq_store.ticks(s, '2027-01-01Z', '2028-01-01Z')"),
            std::to_string(365 * 96));
}

TEST_F(Schedules, MissedTicks_FireOnceByDefaultOrAllOrNone) {
  define_schedule("every: 1000d");
  EXPECT_EQ(after_downtime(0), "");
  EXPECT_EQ(after_downtime(3), "2|1");
  define_schedule("every: 1000d, missed: all");
  EXPECT_EQ(after_downtime(3), "0|3,0|2,0|1");
  define_schedule("every: 1000d, missed: skip");
  EXPECT_EQ(after_downtime(3), "");
  define_schedule("every: 1s, missed: skip");
  start_monitor();
  EXPECT_EQ(sql("SELECT (properties -> 'missed')::int >= 3 FROM dbq.get('OUT', wait => '50 s')"), "t");
}

TEST_F(Schedules, TicksThatHadCome_OutlastAChangeAndAPause) {
  const auto fall_behind = [&](int ticks) {
    return sql(
        fmt::format("WITH was AS (UPDATE dbq_store.schedule SET next_at = next_at - {0} * every RETURNING *)"
                    " SELECT next_at + every * generate_series(0, {0} - 1) FROM was",
                    ticks));
  };
  define_schedule("every: 100d, missed: all");
  std::string owed = fall_behind(3);
  define_schedule("every: 70d, missed: all");
  owed += "," + fall_behind(2);
  ok("tpmon schedule pause S; tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.get('OUT', 9)"), "0");
  ok("tpmon schedule resume S; tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT (properties ->> 'due')::timestamptz FROM dbq.get('OUT', 9)"), owed);
  EXPECT_EQ(sql("SELECT next_at > now() FROM dbq.schedules"), "t");
}

TEST_F(Schedules, WithTwoMonitorsThatAreKilled_EachTickIsToldOnce) {
  define_schedule("every: 1s, body: tock, key: k");
  for (int round = 1; round <= 2; ++round) {
    const std::array monitors{&start_monitor(), &start_monitor()};
    ASSERT_TRUE(state_becomes("OUT", fmt::format("depth >= {}", 2 * round), "t"));
    for (const Process* monitor : monitors) monitor->signal(SIGKILL);
  }
  EXPECT_EQ(sql("SELECT DISTINCT body, key, properties ->> 'schedule', coalesce(extract(epoch FROM due - lag(due) "
                "OVER (ORDER BY seq))"
                " = 1 + (properties -> 'missed')::int, true) AND put_at >= due"
                " FROM dbq.get('OUT', 999), CAST(properties ->> 'due' AS timestamptz) due"),
            "tock|k|S|t");
}

TEST_F(Schedules, AQueueThatRefuses_HoldsTheTickAndANormalEndStopsThem) {
  define_schedule("every: 1s");
  ok("eedbqinhibit -q OUT");
  Process& monitor = start_monitor();
  ASSERT_TRUE(becomes("SELECT late_because LIKE 'queue OUT is write-inhibited%' FROM dbq.schedules", "t"));
  ok("eedbqinhibit -q OUT -s off");
  EXPECT_EQ(sql("SELECT body, (properties -> 'missed')::int >= 2 FROM dbq.get('OUT', wait => '50 s')"), "S|t");
  ok("tpmon stop");
  EXPECT_EQ(monitor.wait().status, 0);
}

TEST_F(Schedules, PauseOutlastsApplyAndRunPutsOneMessage) {
  define_schedule("cron: 0 0 1 1 *, zone: Asia/Tokyo");
  EXPECT_THAT(ok("tpmon schedule list"), testing::ContainsRegex("Asia/Tokyo +OUT +active +20..-01-01 00:00:00"));
  EXPECT_EQ(ok("tpmon schedule pause S; tpmon schedule pause S"),
            "Schedule S is now paused.\nSchedule S was already paused.\n");
  define_schedule("every: 1s");
  EXPECT_EQ(ok("tpmon apply | grep -c schedule || true; tpmon run --until-empty; tpmon schedule run S --why late"),
            "0\nPut one message of schedule S.\n");
  EXPECT_EQ(sql("SELECT properties - 'due' FROM dbq.get('OUT', 9)"),
            R"({"manual": true, "missed": 0, "schedule": "S"})");
  ok("tpmon schedule resume S");
  EXPECT_EQ(sql("SELECT next_at > (SELECT at FROM dbq.audit WHERE action = 'run schedule S') FROM dbq.schedules"),
            "t");
  write("tpmon.yaml", "groups: {U: {access: user, queues: [OUT]}}");
  EXPECT_THAT(ok("tpmon apply"), HasSubstr("schedule S: removed"));
  EXPECT_THAT(run("tpmon schedule run S"), Exits(1, "there is no schedule S"));
}

TEST_F(Schedules, AMistake_IsRefusedByName) {
  for (const auto& [settings, problem] : std::initializer_list<std::pair<const char*, const char*>>{
           {"queue: OUT, every: 500ms", "is less than 1s"},
           {"queue: OUT", "needs either cron or every"},
           {"every: 1s", "needs queue"},
           {"queue: OUY, every: 1s", "did you mean OUT?"},
           {"queue: OUT, every: 1s, zone: UTC+9", "zone UTC+9, which the database does not know"},
           {"queue: OUT, cron: 0 24 * * *", "in the hour"}}) {
    write("tpmon.yaml",
          fmt::format("groups: {{U: {{access: user, queues: [OUT]}}}}\nschedules: {{S: {{{}}}}}", settings));
    EXPECT_THAT(run("tpmon apply"), Exits(2, problem));
  }
}

}  // namespace
}  // namespace tpmon::test
