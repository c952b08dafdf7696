// A service's rate. Only its upper bound is checked here, since a busy machine may be slower.

#include <csignal>

#include "tests/support/keyed_system.hpp"

namespace tpmon::test {
namespace {

class Rate : public KeyedSystem, public testing::WithParamInterface<const char*> {
 protected:
  void define_rate(const std::string& rate) {
    define(fmt::format("groups: {{G: {{partitions: 4, ordering: {}, service: {{sql: f, batch: 10, rate: {}}}}}}}",
                       GetParam(), rate));
  }
  void SetUp() override {
    sql("CREATE TABLE call (at timestamptz DEFAULT clock_timestamp());"
        "CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'INSERT INTO call DEFAULT VALUES'");
  }
  void put_numbers(int count) {
    sql(fmt::format("SELECT dbq.put_group('G', 'x', key => n) FROM generate_series(1, {}) n", count));
  }
};

TEST_P(Rate, IsNamedAsTheCauseOfALongWait) {
  define_rate("1/h");
  put("G_1", "one two");
  start_monitor();
  EXPECT_TRUE(state_becomes("G_1", "depth, blocked_reason", "1|its service has used up its rate"));
}

TEST_P(Rate, BoundsTheCallsOfAllMonitorsTogether) {
  define_rate("20/s");
  start_monitor();
  start_monitor();
  ASSERT_TRUE(shares_become("2,2"));
  const std::string began = sql("SELECT now()");
  put_numbers(40);
  ASSERT_TRUE(becomes("SELECT count(*) FROM call", "40"));
  EXPECT_EQ(sql("SELECT count(*) FROM (SELECT at, row_number() OVER (ORDER BY at) - 1 AS earlier FROM call) c"
                " WHERE at < $1::timestamptz + earlier * interval '50 ms'",
                {began}),
            "0");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.queues WHERE blocked_reason IS NOT NULL OR rollbacks > 0"), "0");
}

TEST_P(Rate, AHigherOne_TakesEffectAtOnce) {
  define_rate("1/h");
  put_numbers(20);
  start_monitor();
  ASSERT_TRUE(becomes("SELECT count(*) FROM call", "1"));
  define_rate("1000/s");
  EXPECT_TRUE(becomes("SELECT count(*) FROM call", "20"));
}

TEST_P(Rate, NoCallIsBookedFarAhead_SinceARestartWouldLoseIt) {
  define_rate("1/h");
  put_numbers(20);
  Process& monitor = start_monitor();
  ASSERT_TRUE(becomes("SELECT count(*) FROM call", "1"));
  ASSERT_TRUE(becomes("SELECT DISTINCT blocked_reason FROM dbq.queues WHERE depth > 0",
                      "its service has used up its rate"));
  monitor.end(SIGKILL);
  EXPECT_EQ(sql("SELECT to_timestamp(pg_sequence_last_value(pace) / 1e9) < now() + interval '1 h' FROM "
                "dbq_store.service"),
            "t");
}

INSTANTIATE_TEST_SUITE_P(Ordering, Rate, testing::Values("queue", "key"));

using RateByKey = System;

TEST_F(RateByKey, ABusyKey_StarvesNoOther) {
  for (const auto& [transactions, busy] : {std::pair(1, 900), std::pair(4, 5000)}) {
    define(
        fmt::format("groups: {{G: {{queues: [A], ordering: key, service: {{module: libprobe.so, entry: probe,"
                    " rate: 20/s, max_transactions: {}}}}}}}",
                    transactions));
    sql(fmt::format("SELECT dbq.put('A', 'busy', key => 'b') FROM generate_series(1, {})", busy));
    Process& monitor = start_monitor();
    ASSERT_TRUE(becomes("SELECT count(*) > 2 FROM effect", "t"));
    sql("SELECT dbq.put('A', 'other', key => 'a')");
    ASSERT_TRUE(becomes("SELECT count(*) FROM effect WHERE body = 'other'", "1"));
    monitor.end(SIGKILL);
    EXPECT_EQ(sql("SELECT count(*) < 400 FROM effect"), "t");
    ok("psql -Xqc 'TRUNCATE effect' $TPMON_DATABASE; eedbqstop -q A; eedbqskip -q A -s all; eedbqstart -q A");
  }
}

using KeySettings = System;

TEST_F(KeySettings, ThatCannotWork_AreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"service: {sql: f, rate: 20}", "not a rate such as 20/s"},
      {"service: {sql: f, rate: 0/s}", "from 1 to 1000000"},
      {"service: {sql: f, rate: 1/0s}", "not from 1ms to 1d"},
      {"on_rollback_limit: hold", "on_rollback_limit: hold needs ordering: key"},
      {"max_held_keys: 5", "max_held_keys needs ordering: key"},
      {"ordering: account", "not one of queue, key"}};
  for (const auto& [setting, cause] : rows) {
    write("tpmon.yaml", "groups: {G: {queues: [A], " + setting + "}}");
    EXPECT_THAT(run("tpmon check"), Exits(2, cause));
  }
  write("tpmon.yaml",
        "threads: 2\ngroups: {G: {queues: [A], ordering: key, service: {sql: f, max_transactions: 9, rate: 5 / 30 "
        "s}}}");
  EXPECT_THAT(run("tpmon check --print yaml"), testing::AllOf(Exits(0, "only 2 threads"), Exits(0, "5/30s")));
}

}  // namespace
}  // namespace tpmon::test
