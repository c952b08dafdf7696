// The figures that monitors store, and tpmon stats.

#include <nlohmann/json.hpp>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Stats : public System {
 protected:
  std::string counts(const std::string& flags = "") {
    return ok("tpmon stats --format csv " + flags + " | tail -n +2 | cut -d, -f1-7");
  }
  nlohmann::json first_row() { return nlohmann::json::parse(ok("tpmon stats --json")).at(0); }
};

TEST_F(Stats, EachOutcomeIsCounted_AcrossRestartsAndAWorkersDeath) {
  define_probe("max_attempts: 2", "on_rollback_limit: dead_letter");
  EXPECT_EQ(ok("tpmon stats"), "No service ran.\n");
  put("A", "a b reject rollback c");
  ok("tpmon run --until-empty");
  EXPECT_EQ(counts("--by queue"), "A,3,1,1,2,0,0\n");
  put("A", "d");
  ok("tpmon run --until-empty");
  put("B", "e segv");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_EQ(counts("--by queue"), "A,4,1,1,2,0,0\nB,1,0,0,0,0,1\n");
  EXPECT_EQ(counts("-d MORE"), "MORE,1,0,0,0,0,1\n");
  EXPECT_THAT(ok("tpmon stats"), testing::ContainsRegex("SERVICE +PROCESSED .*\nMORE +1 .*\nWORK +4 "));
  EXPECT_THAT(run("tpmon stats -q NONE"), Exits(1, "does not exist"));
  EXPECT_THAT(run("tpmon stats --from yesterday"), Exits(2, "--from: 'yesterday' is not a time"));
  EXPECT_THAT(run("tpmon stats --from 2027-01-02 --to 2027-01-01"), Exits(2, "before --to"));
}

TEST_F(Stats, ARunningMonitorStoresThem_AndALockOnlyPutsThatOff) {
  define_probe();
  Process& monitor = start_monitor();
  const std::string stored = "SELECT sum(processed) FROM dbq.stats";
  put("A", "a");
  EXPECT_TRUE(becomes(stored, "1"));
  Session holder(database);
  holder("BEGIN; LOCK dbq_store.figures");
  put("A", "b c");
  EXPECT_TRUE(blocked());
  EXPECT_TRUE(becomes("SELECT count(*) FROM pg_locks WHERE NOT granted", "0"));
  holder("COMMIT");
  EXPECT_TRUE(becomes(stored, "3"));
  EXPECT_THAT(monitor.err(), Not(HasSubstr("-W ")));
}

TEST_F(Stats, WaitingCountsFromThePut_OrFromWhenItCameDueOrWasReplayed) {
  define_probe();
  sql("SELECT dbq.put('A', 'due', delay => '1 day'), dbq.put('A', 'reject');"
      "UPDATE dbq_store.delayed SET put_at = now() - interval '3 days', due_at = now() - interval '1 hour';"
      "UPDATE dbq_store.message SET put_at = now() - interval '5 days'");
  ok("tpmon run --until-empty; touch mended; tpmon dead replay --all; tpmon run --until-empty");
  constexpr double hour_ms = 3'600'000;
  EXPECT_EQ(first_row()["processed"], 2);
  EXPECT_NEAR(first_row()["longest_wait_ms"], hour_ms, hour_ms / 4);
  EXPECT_NEAR(first_row()["mean_wait_ms"], hour_ms / 2, hour_ms / 4);
  sql("SELECT dbq.put('A', 'old'); UPDATE dbq_store.message SET put_at = now() - interval '10 hours'");
  ok("tpmon run --until-empty");
  EXPECT_NEAR(first_row()["longest_wait_ms"], 10 * hour_ms, hour_ms / 4);
}

TEST_F(Stats, ServiceTime_IsThatOfATransaction) {
  sql("CREATE FUNCTION nap(text) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep($1::float)'");
  define("groups: {G: {queues: [A], service: {sql: nap, batch: 1}}}");
  put("A", "0.2 0");
  ok("tpmon run --until-empty");
  EXPECT_EQ(first_row()["transactions"], 2);
  EXPECT_GE(first_row()["longest_service_ms"], 200);
  EXPECT_GE(first_row()["mean_service_ms"], 100);
  EXPECT_LT(first_row()["mean_service_ms"], first_row()["longest_service_ms"]);
}

TEST_F(Stats, OldMinutesAreFolded_WithTheSameHours_AndTheOldestGo) {
  define_probe();
  sql("INSERT INTO dbq_store.figures SELECT date_trunc('day', now(), 'UTC') - days * interval '24 h' + n * "
      "interval '1 min', 'A', '=S',"
      " gen_random_uuid(), '1 min', 1, 0, 0, 0, 0, 0, 1, 1000, 1000, 2000, 2000 FROM unnest('{5,500}'::int[]) "
      "days, generate_series(0, 119) n");
  const std::string day = sql("SELECT (now() AT TIME ZONE 'UTC')::date - 5");
  const std::string hours = "PGTZ=Asia/Kolkata tpmon stats --by hour --format csv --from " + day +
                            "T00:00Z | tail -n +2 | cut -d, -f1,2 | cut -dT -f2";
  const std::string expected = "05:00:00+05:30,30\n06:00:00+05:30,60\n07:00:00+05:30,30\n";
  EXPECT_EQ(ok(hours), expected);
  EXPECT_EQ(counts("--from " + day + "T00:10Z --to " + day + "T00:12Z"), "'=S,2,0,0,0,0,0\n");
  start_monitor();
  EXPECT_TRUE(becomes("SELECT count(*), sum(processed) FROM dbq.stats", "8|120"));
  EXPECT_EQ(ok(hours), expected);
}

}  // namespace
}  // namespace tpmon::test
