// Batches, scheduling and wake-ups.

#include <fmt/core.h>

#include <csignal>
#include <deque>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Serving : public System {
 protected:
  void define_queues(const std::string& settings, const std::string& top = "threads: 1") {
    define(top + "\ngroups: {G: {queues: [A, B, C], service: {module: libprobe.so, entry: probe, " + settings +
           "}}}");
  }
  testing::AssertionResult asleep(int queues) {
    return becomes(
        "SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock()) JOIN pg_stat_activity USING (pid)"
        " WHERE application_name LIKE '% listener'",
        std::to_string(queues));
  }
};

TEST_F(Serving, ABatchSharesACommitUpToItsSize_AndTheDefaultIsOne) {
  define_probe("batch: 3");
  put("A", "a b c d");
  ok("tpmon run --until-empty");
  define_probe();
  put("A", "e f g h i");
  ok("tpmon run --until-empty");
  EXPECT_EQ(transactions(), "a b c,d,e,f,g,h,i");
}

TEST_F(Serving, AFailureInMidBatch_CommitsThoseBeforeItAndChargesOnlyItself) {
  define_probe("batch: 8", "on_rollback_limit: dead_letter", "rules: {rollback_retry_count: 1}");
  put("A", "a b rollback d e");
  ok("tpmon run --until-empty");
  EXPECT_EQ(runs(), "a,b,rollback,a,b,rollback,rollback,d,e");
  EXPECT_EQ(transactions(), "a b,d e");
  EXPECT_EQ(sql("SELECT body, rollbacks FROM dbq_store.dead_letter"), "rollback|2");
}

TEST_F(Serving, AQueuedStatementsError_IsChargedToItsOwnMessageWhereverItSurfaces) {
  define_probe("batch: 8, max_attempts: 1", "on_rollback_limit: dead_letter");
  put("A", "a badsql c reject e badsql values");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT body FROM effect WHERE body !~ '^-'"), "a,c,e,values");
  EXPECT_EQ(sql("SELECT seq, error FROM dbq_store.dead_letter ORDER BY arrival"),
            "2|division by zero,4|not wanted,6|division by zero");
}

TEST_F(Serving, ABatchThatFailsAtCommit_IsHalvedAndChargesNobody) {
  define_probe("batch: 8, max_attempts: 1");
  sql("CREATE FUNCTION lone() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
      " ASSERT (SELECT count(*) FROM effect WHERE xid = NEW.xid) = 1; RETURN NULL; END $$;"
      "CREATE CONSTRAINT TRIGGER lone AFTER INSERT ON effect INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION "
      "lone()");
  put("A", "a b c");
  ok("tpmon run --until-empty");
  EXPECT_EQ(transactions(), "a,b,c");
}

TEST_F(Serving, ASlowBatch_EndsEarly) {
  define_probe("batch: 100");
  put("A", "slow slow slow slow slow");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT max(n) <= 2, sum(n) FROM (SELECT count(*) n FROM effect GROUP BY xid) t"), "t|5");
}

TEST_F(Serving, Deadlocks_AreRetriedAndNeverCounted) {
  define_probe("max_attempts: 1");
  sql("SELECT pg_advisory_lock(9); SELECT dbq.put(q, format('sql=SELECT pg_advisory_xact_lock(%s)+gate=9+"
      "sql=SELECT pg_advisory_xact_lock(%s)', n, 3 - n)) FROM unnest('{A,B}'::text[]) WITH ORDINALITY t(q, n)");
  start_monitor();
  ASSERT_TRUE(blocked(2));
  sql("SELECT pg_advisory_unlock(9)");
  EXPECT_TRUE(becomes("SELECT queue FROM effect ORDER BY 1", "A,B"));
  EXPECT_GE(std::ranges::count(runs(), ','), 2) << "one of them ran again";
}

TEST_F(Serving, AFullTarget_MakesTheServiceWaitUncountedAndFreesItsThread) {
  define_probe("batch: 8, max_attempts: 1", "", "threads: 1");
  put("A", "put=SMALL put=SMALL put=SMALL");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "depth, blocked_reason LIKE '%queue SMALL is full%', rollbacks", "1|t|0"));
  put("B", "other");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect WHERE queue = 'B'", "1"));
  sql("SELECT dbq.get('SMALL')");
  EXPECT_TRUE(state_becomes("A", "depth", "0"));
}

TEST_F(Serving, APutToTheServicesOwnFullQueue_UsesTheSlotBeingFreed) {
  define_probe("batch: 8", "capacity: 2");
  put("A", "put=A put=A");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "put=A,put=A,sent,sent");
}

TEST_F(Serving, UntilEmpty_FollowsMessagesThroughANarrowQueue) {
  define_probe("batch: 8", "capacity: 2");
  sql("SELECT dbq.put_many('B', array_fill('put=A'::text, ARRAY[100]))");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*) FROM effect WHERE queue = 'A'"), "100");
}

TEST_F(Serving, AFailingHead_LetsNothingPassAndHoldsUpNoOtherQueue) {
  define_probe("", "", "threads: 1");
  put("A", "retry=5 behind");
  start_monitor();
  put("B", "b");
  ASSERT_TRUE(becomes(effects_query, "b"));
  write("mended", "");
  EXPECT_TRUE(becomes(effects_query, "b,retry=5,behind"));
}

TEST_F(Serving, UntilEmpty_DoesNotWaitForADistantRetry) {
  define_probe();
  put("A", "retry=3600000");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "waiting to run again: not today"));
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "waiting to run again: not today"));
  EXPECT_EQ(runs(), "retry=3600000");
}

TEST_F(Serving, UntilEmpty_TellsWhyAHeadWaitsWithoutItsBody) {
  define_probe();
  put("A", "retry=3600000");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  sql("UPDATE dbq_store.message SET last_error = 'cannot pay retry=3600000 today'");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "run again: cannot pay [...] today"));
}

TEST_F(Serving, Rotation_TakesTheQueuesInTurn) {
  define_queues("max_transactions: 1", "threads: 3");
  put("A", "a a a");
  put("B", "b b");
  put("C", "c");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,b,c,a,b,a");
}

TEST_F(Serving, Priority_TakesThemInTheOrderListed) {
  define_queues("queues: [C, A, B], order: priority");
  put("A", "a a");
  put("B", "b b");
  put("C", "c c");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "c,c,a,a,b,b");
}

TEST_F(Serving, AServiceRunsNoMoreTransactionsAtOnceThanItsLimit) {
  define(
      "groups:\n  G: {queues: [A, B, C], service: {module: libprobe.so, entry: probe, max_transactions: 2}}\n"
      "  H: {queues: [D], service: {module: libprobe.so, entry: probe}}");
  sql("SELECT pg_advisory_lock(1), dbq.put('A', 'gate=1'), dbq.put('B', 'gate=1'), dbq.put('C', 'gate=1')");
  start_monitor();
  ASSERT_TRUE(blocked(2));
  put("D", "d");
  ASSERT_TRUE(becomes(effects_query, "d"));
  EXPECT_EQ(runs(), "gate=1,gate=1,d");
  sql("SELECT pg_advisory_unlock(1)");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect", "4"));
}

TEST_F(Serving, ALateCommit_IsDeliveredAcrossARestartAndDelaysNobody) {
  define_probe();
  Session job(database);
  job("BEGIN; SELECT dbq.put('A', 'late')");
  Process& first = start_monitor();
  put("A", "a");
  ASSERT_TRUE(becomes(effects_query, "a"));
  first.end(SIGKILL);
  sql("SELECT dbq_store.take_census(1)");
  start_monitor();
  put("A", "b");
  ASSERT_TRUE(becomes(effects_query, "a,b"));
  job("COMMIT");
  EXPECT_TRUE(becomes(effects_query, "a,b,late"));
}

TEST_F(Serving, AnIdleMonitorSleepsAndWakes_EvenForAWriterThatCannotNotify) {
  define_probe();
  start_monitor();
  ASSERT_TRUE(asleep(2));
  put("A", "notified");
  ASSERT_TRUE(becomes(effects_query, "notified"));
  ASSERT_TRUE(asleep(2));
  sql("BEGIN; SET LOCAL dbq.notify = off; SELECT dbq.put('A', 'prepared'); PREPARE TRANSACTION 'p'");
  sql("BEGIN; SET LOCAL dbq.notify = off; SELECT dbq.put('A', 'silent'); COMMIT");
  EXPECT_TRUE(becomes(effects_query, "notified,silent"));
  sql("COMMIT PREPARED 'p'");
  EXPECT_TRUE(becomes(effects_query, "notified,silent,prepared"));
}

TEST_F(Serving, TheMonitorKeepsTime_ForServedAndUserQueues) {
  define_probe();
  ok("echo stale | tpmon put -q A --expiry 1ms --job j; echo stale | tpmon put -q OUT --expiry 1ms");
  sql("SELECT dbq.put('A', 'later', delay => '300 ms'), dbq.put('A', 'now')");
  start_monitor();
  EXPECT_TRUE(becomes(effects_query, "now,later"));
  EXPECT_TRUE(state_becomes("OUT", "depth", "0"));
  EXPECT_THAT(run("tpmon job wait j"), Exits(1, "0 dead, 1 expired"));
}

TEST_F(Serving, TheMonitorVacuumsItsOwnTables) {
  sql("CREATE FUNCTION f(bytea[]) RETURNS void LANGUAGE sql AS ''");
  define("groups: {G: {queues: [A], service: {sql: f, batch: 1000}}}");
  sql("ALTER TABLE dbq_store.message SET (autovacuum_enabled = off); SELECT dbq.put_many('A', "
      "array_fill('x'::text, ARRAY[60000]))");
  start_monitor();
  EXPECT_TRUE(vacuums_while_serving("A"));
}

TEST_F(Serving, Sigterm_FinishesTheTransactionInFlightAndNoMore) {
  define_probe("batch: 8");
  sql("SELECT pg_advisory_lock(1)");
  put("A", "gate=1 next");
  Process& monitor = start_monitor();
  ASSERT_TRUE(blocked());
  kill(monitor.pid(), SIGTERM);
  ASSERT_TRUE(monitor.logs("finishing the transactions in flight"));
  sql("SELECT pg_advisory_unlock(1)");
  EXPECT_THAT(monitor.wait(), Exits(0, "its next start is a restart"));
  EXPECT_EQ(effects(), "gate=1");
}

TEST_F(Serving, ManyWritersAndTwoMonitors_KeepEachWritersOrderAndDeliverOnce) {
  sql("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES ($1)';"
      "CREATE PROCEDURE writer(w int) LANGUAGE plpgsql AS $$ BEGIN FOR n IN 1..600 LOOP"
      " PERFORM dbq.put('A', w || ' ' || n); IF n % 6 = 0 THEN ROLLBACK; ELSE COMMIT; END IF; END LOOP; END $$");
  define("groups: {G: {queues: [A], service: {sql: f, batch: 3}}}");
  start_monitor();
  start_monitor();
  std::deque<Session> writers;
  for (int w = 0; w < 6; ++w) writers.emplace_back(database).begin(fmt::format("CALL writer({})", w));
  for (Session& writer : writers) writer.finish();
  ok("tpmon drain -q A");
  EXPECT_EQ(
      sql("SELECT count(*), bool_and(sent = ARRAY(SELECT n FROM generate_series(1, 600) n WHERE n % 6 <> 0)) FROM"
          " (SELECT array_agg(split_part(body, ' ', 2)::int ORDER BY n) sent FROM effect GROUP BY split_part(body, "
          "' ', 1)) w"),
      "6|t");
}

}  // namespace
}  // namespace tpmon::test
