// Messages for a given time: how they are put, shown and cancelled.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::StartsWith;

class Delayed : public System {
 protected:
  void SetUp() override { define_probe("", "history: 1d"); }
};

TEST_F(Delayed, ADueTime_IsKeptExactlyAcrossAChangeOfTheClocks) {
  sql("SET timezone = 'Europe/Berlin'; SELECT dbq.put('OUT', 'a', due => '2099-07-01 09:00:00.000001'), "
      "dbq.put_group('USER', 'b', key => 7, due => '2099-01-01 09:00'),"
      " dbq.put_many('OUT', '{c}'::text[], due => '2099-07-02 09:00')");
  ok("echo d | tpmon put -q OUT --due 2099-07-03T09:00+09:00");
  EXPECT_EQ(sql("SELECT due_at FROM dbq.delayed_messages ORDER BY body"),
            "2099-07-01 09:00:00.000001+02,2099-01-01 09:00:00+01,2099-07-02 09:00:00+02,2099-07-03 02:00:00+02");
  EXPECT_EQ(sql("SELECT dbq.put('OUT', 'past', due => '2001-01-01') > 0"), "t");
  for (const char* options :
       {"due => now(), delay => '1 s'", "due => 'infinity'", "due => now() + '2 h', expiry => '1 h'"})
    EXPECT_THAT(sql.error_of(fmt::format("SELECT dbq.put('OUT', 'x', {})", options)), StartsWith("TP007"))
        << options;
  start_monitor();
  const std::string due = sql("SELECT clock_timestamp() + '300 ms'");
  sql(fmt::format("SELECT dbq.put('A', 'soon', due => '{}')", due));
  EXPECT_TRUE(becomes(fmt::format("SELECT at >= '{}' FROM dbq.history WHERE outcome = 'processed'", due), "t"));
}

TEST_F(Delayed, AreCountedListedAndCancelledByCommand) {
  ok("seq 300 | tpmon put -q A --due 2099-01-01T00:00Z; echo first | tpmon put -q A --delay 1h --dedup t-1");
  EXPECT_THAT(ok("eedbqls -q A"), HasSubstr("301 delayed, the next due at"));
  EXPECT_THAT(
      ok("tpmon delayed list -d WORK"),
      testing::AllOf(testing::ContainsRegex("BODY\n[^\n]* t-1 [^\n]*first\n"), HasSubstr("--all lists them")));
  EXPECT_EQ(ok("tpmon delayed list --json | grep -c body; tpmon delayed list -q B"),
            "301\nThere are no delayed messages.\n");
  EXPECT_EQ(ok("tpmon delayed cancel -q A --dedup t-1 --why paid; tpmon delayed cancel --id " +
               sql("SELECT min(id) FROM dbq.delayed_messages")),
            "1 message cancelled.\n1 message cancelled.\n");
  EXPECT_THAT(run("tpmon delayed cancel -q A --dedup t-1"), Exits(1, "nothing was cancelled"));
  EXPECT_THAT(run("tpmon delayed cancel -q A"), Exits(2, "choose the message"));
  EXPECT_EQ(sql("SELECT outcome FROM dbq.history WHERE dedup = 't-1'") +
                sql("SELECT count(*) FROM dbq.audit WHERE why = 'paid'"),
            "cancelled1");
  EXPECT_EQ(state("A", "delayed"), "299");
}

TEST_F(Delayed, TheirCount_FollowsEveryWayInAndOut) {
  const std::string wrong =
      "SELECT count(*) FROM dbq.queues q WHERE delayed <> (SELECT count(*) FROM dbq.delayed_messages d WHERE "
      "d.queue = q.queue)";
  define("groups: {G: {access: user, partitions: 2}}");
  for (int i = 0; i < 2000; ++i)
    sql(fmt::format("SELECT dbq.put_group('G', 'x', key => {0}, dedup => {0}, delay => '{1}')", i,
                    i % 4 == 0 ? "1 us" : "1 h"));
  sql("SELECT dbq.cancel('G', n) FROM generate_series(1, 99) n; SELECT dbq.get('G_1', 999), dbq.get('G_2', 999)");
  define("groups: {G: {access: user, partitions: 3}}");
  ok("echo 'CLEAR QLOCAL(G_1)' | tpmon runmqsc");
  EXPECT_EQ(sql(wrong), "0");
  EXPECT_EQ(sql("SELECT (SELECT count(*) < 1000 FROM dbq_store.tally), sum(delayed) > 500 FROM dbq.queues"), "t|t");
}

TEST_F(Delayed, ACancel_IsPartOfItsTransactionAndFreesTheId) {
  sql("SELECT dbq.put('OUT', 'one', dedup => 't', delay => '1 h')");
  sql("BEGIN; SELECT dbq.cancel('OUT', dedup => 't'); ROLLBACK");
  EXPECT_EQ(sql("SELECT dbq.cancel('SMALL', 't'), dbq.cancel('USER', 't'), dbq.cancel('OUT', 't')"), "f|t|f");
  EXPECT_EQ(sql("SELECT dbq.put('OUT', 'two', dedup => 't', delay => '2 h')"), "0");
  EXPECT_EQ(sql("SELECT dbq.cancel('OUT', id => id) FROM dbq.delayed_messages"), "t");
  EXPECT_THAT(sql.error_of("SELECT dbq.cancel('OUT')"), StartsWith("TP007"));
  EXPECT_THAT(sql.error_of("SELECT dbq.cancel('NONE', 't')"), StartsWith("TP001"));
}

TEST_F(Delayed, ARoleThatMayPut_CancelsOnlyItsOwn) {
  Session guest(Server::as("guest", database));
  sql("SELECT dbq.put('OUT', 'x', dedup => 'theirs', delay => '1 h')");
  EXPECT_THAT(guest.error_of("SELECT dbq.cancel('OUT', 'theirs')"), HasSubstr("lacks +put"));
  ok("tpmon setmqaut -t queue -n OUT -p guest +put");
  guest("SELECT dbq.put('OUT', 'x', dedup => 'own', due => '2099-01-01')");
  EXPECT_EQ(guest("SELECT dbq.cancel('OUT', 'own')"), "t");
  for (int attempt = 0; attempt < 8; ++attempt)
    EXPECT_THAT(guest.error_of("SELECT dbq.cancel('OUT', 'theirs')"), HasSubstr("lacks +get"));
  for (const char* view : {"delayed_messages", "job_results", "schedules", "jobs"}) {
    EXPECT_THAT(guest.error_of(fmt::format("TABLE dbq.{}", view)), StartsWith("42501"));
    sql(fmt::format("GRANT SELECT ON dbq.{} TO guest", view));
    EXPECT_EQ(guest.error_of(fmt::format("TABLE dbq.{}", view)), "");
  }
  ok("tpmon setmqaut -t queue -n OUT -p guest +get +inq");
  EXPECT_EQ(guest("SELECT delayed FROM dbq.queues"), "1");
  EXPECT_EQ(guest("SELECT dbq.cancel('OUT', 'theirs')"), "t");
}

TEST_F(Delayed, ACancelThatRacesTheMove_HasOneWinner) {
  Session other(database);
  sql("SELECT dbq.put('OUT', 'x', dedup => d, delay => '1 us') FROM unnest('{a,b}'::text[]) d");
  other("BEGIN; SELECT dbq.cancel('OUT', 'a')");
  EXPECT_EQ(sql("BEGIN; SELECT dedup FROM dbq.get('OUT', 9)"), "b");
  other.begin("SELECT dbq.cancel('OUT', 'b')");
  ASSERT_TRUE(eventually([&] { return sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; }));
  sql("COMMIT");
  EXPECT_EQ(other.finish(), "f");
  other("COMMIT; CREATE TABLE won (n int)");

  start_monitor();
  sql("SELECT dbq.put('A', n::text, dedup => n, delay => n * interval '1 ms') FROM generate_series(1, 400) n");
  ASSERT_TRUE(becomes("SELECT count(*) > 0 FROM effect", "t"));
  for (int n = 1; n <= 400; ++n) sql(fmt::format("INSERT INTO won SELECT {0} WHERE dbq.cancel('A', {0})", n));
  ok("tpmon drain -q A");
  EXPECT_EQ(sql("SELECT count(*), count(DISTINCT n) FROM (SELECT n FROM won UNION ALL SELECT body::int FROM "
                "effect) outcomes"),
            "400|400");
}

}  // namespace
}  // namespace tpmon::test
