// Several monitors on one database.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Monitors : public System {
 protected:
  // The first owns A, and the second B.
  std::pair<Process&, Process&> start_two() {
    Process& first = start_monitor();
    EXPECT_TRUE(shares_become("2"));
    Process& second = start_monitor();
    EXPECT_TRUE(shares_become("1,1"));
    if (state("A", "instance") == "1") return {first, second};
    return {second, first};
  }
};

TEST_F(Monitors, SpreadEachGroupEvenlyAndMoveOnlyWhatTheyMust) {
  const auto groups = [](int partitions) {
    return fmt::format(
        "groups: {{G: {{partitions: 6, service: {{module: libprobe.so, entry: probe}}}},"
        " H: {{partitions: {}, service: {{module: libprobe.so, entry: probe}}}}}}",
        partitions);
  };
  define(groups(3));
  start_monitor();
  Process& second = start_monitor();
  start_monitor();
  ASSERT_TRUE(shares_become("3,3,3"));
  EXPECT_EQ(sql("SELECT DISTINCT \"group\", count(*) FROM dbq.queues GROUP BY 1, instance ORDER BY 1"), "G|2,H|1");
  EXPECT_THAT(ok("tpmon status --json"), HasSubstr("\"queues\": 3"));

  sql("CREATE TABLE earlier AS SELECT queue, instance FROM dbq.queues");
  const std::string moved =
      "SELECT count(*) FROM earlier e JOIN dbq.queues q USING (queue) WHERE e.instance <> 2 AND q.instance <> "
      "e.instance";
  ok("eedbqstop -q G_1");
  second.signal(SIGKILL);
  define(groups(4));
  ASSERT_TRUE(shares_become("5,5"));
  EXPECT_EQ(sql(moved), "0");
  ok("eedbqstart -q G_1");
  sql("SELECT dbq.put(queue, queue) FROM dbq.queues");
  EXPECT_TRUE(becomes("SELECT count(DISTINCT queue) FROM effect", "10"));
}

TEST_F(Monitors, AnOwnerKilledInMidTransaction_HandsOverInOrder) {
  define_probe("max_attempts: 1");
  const auto [owner, other] = start_two();
  put("A", "hang b");
  ASSERT_TRUE(eventually([&] { return runs() == "hang"; }));
  write("mended", "");
  owner.signal(SIGKILL);
  EXPECT_TRUE(becomes(effects_query, "hang,b"));
  EXPECT_TRUE(other.logs("now serves 2 of 2"));
}

TEST_F(Monitors, ADeadOneWhosePulseIsBeingTested_DoesNotCountAsAlive) {
  define_probe();
  const auto [owner, other] = start_two();
  Session tester(database);
  tester.begin("SELECT pg_advisory_lock_shared(dbq_store.pulse_lock(), " + state("A", "instance") + ")");
  ASSERT_TRUE(blocked());
  owner.end(SIGKILL);
  tester.finish();
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
}

TEST_F(Monitors, AnOwnerFrozenPastATimeLimit_BlamesNoMessage) {
  define_probe("timeout: 6s");
  const auto [owner, other] = start_two();
  put("A", "hold b");
  ASSERT_TRUE(eventually([&] { return runs() == "hold"; }));
  owner.signal(SIGSTOP);
  write("mended", "");
  ASSERT_TRUE(becomes(effects_query, "hold,b"));
  owner.signal(SIGCONT);
  ASSERT_TRUE(owner.logs("pulse: connected"));
  ASSERT_TRUE(shares_become("1,1"));
  write("released", "");
  ASSERT_TRUE(owner.logs("service: "));
  EXPECT_THAT(owner.err(), Not(HasSubstr("worker died")));
  EXPECT_EQ(state("A", "reading"), "running");
}

TEST_F(Monitors, AnOwnerFrozenInMidTransaction_IsNamedThenEvictedAndCannotCommitWhenItThaws) {
  define_probe("max_attempts: 1");
  const auto [owner, other] = start_two();
  const std::string instance = state("A", "instance");
  auto gate = close_gate();
  put("A", "gate=1 b");
  ASSERT_TRUE(blocked());
  owner.signal(SIGSTOP);
  gate.reset();
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%instance " + instance + ") has had the queue%'", "t"));
  EXPECT_THAT(ok("tpmon status"), HasSubstr("silent"));
  ASSERT_TRUE(becomes(effects_query, "gate=1,b"));
  EXPECT_TRUE(other.logs("instance " + instance + " is not responding"));

  owner.signal(SIGCONT);
  ASSERT_TRUE(shares_become("1,1"));
  put("A", "c");
  put("B", "d");
  ok("tpmon drain -q A; tpmon drain -q B");
  EXPECT_EQ(sql("SELECT body FROM effect WHERE queue = 'A' ORDER BY n"), "gate=1,b,c");
  EXPECT_EQ(state("A", "reading"), "running");
}

TEST_F(Monitors, AWorkerFrozenWhileIdle_IsNamedAndLosesItsQueues) {
  define_probe();
  const auto [owner, other] = start_two();
  // It may be caught in its last look at the empty queue.
  ASSERT_TRUE(eventually([&, worker = owner.child()] {
    kill(worker, SIGSTOP);
    const bool idle = sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                          " AND application_name LIKE 'tpmon TEST %' AND state <> 'idle'") == "0";
    if (!idle) kill(worker, SIGCONT);
    return idle;
  }));
  put("A", "a");
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE 'instance % is not responding'", "t"));
  EXPECT_TRUE(becomes(effects_query, "a"));
}

TEST_F(Monitors, AFrozenOwnerOfAnotherRole_IsReportedWithTheRemedy) {
  define_probe();
  Session admin(Server::as("tpmon", database));
  admin("DROP ROLE IF EXISTS deputy; CREATE ROLE deputy LOGIN IN ROLE app");
  const auto deputy = spawn("exec tpmon run --database '" + Server::as("deputy", database) + "'");
  put("A", "hang");
  ASSERT_TRUE(eventually([&] { return runs() == "hang"; }));
  write("mended", "");
  deputy->signal(SIGSTOP);
  admin("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tpmon TEST pulse'");
  EXPECT_TRUE(start_monitor().logs("grant pg_signal_backend"));
  EXPECT_EQ(effects(), "");
  admin("GRANT pg_signal_backend TO app");
  EXPECT_TRUE(becomes(effects_query, "hang"));
  admin("REVOKE pg_signal_backend FROM app");
}

TEST_F(Monitors, AQueueThatMovesInMidTransaction_WaitsForThatTransaction) {
  define_probe();
  auto gate = close_gate();
  put("A", "gate=1 a");
  put("B", "gate=1 b");
  start_monitor();
  ASSERT_TRUE(blocked(2));
  EXPECT_TRUE(start_monitor().logs("now serves 1 of 2"));
  // The new owner has tried its queue, and found it taken.
  ASSERT_TRUE(
      becomes("SELECT count(*) > 2 FROM pg_stat_activity WHERE application_name = 'tpmon TEST service'"
              " AND (query = 'ROLLBACK' OR wait_event_type = 'Lock')",
              "t"));
  EXPECT_EQ(runs(), "gate=1,gate=1");
  gate.reset();
  EXPECT_TRUE(becomes("SELECT body FROM effect ORDER BY queue, n", "gate=1,a,gate=1,b"));
}

TEST_F(Monitors, AnOwnerThatLosesOnlyItsPulse_CannotCommitOutOfTurn) {
  define_probe("max_attempts: 1");
  const auto [owner, other] = start_two();
  auto gate = close_gate();
  put("A", "gate=1 b");
  ASSERT_TRUE(blocked());
  owner.signal(SIGSTOP);
  sql("SELECT pg_terminate_backend(pid) FROM dbq_store.lock_holders(dbq_store.pulse_lock()) WHERE id = " +
      state("A", "instance"));
  ASSERT_TRUE(eventually([&] { return runs() == "gate=1,gate=1"; }));
  owner.signal(SIGCONT);
  gate.reset();
  ok("tpmon drain -q A");
  EXPECT_EQ(effects(), "gate=1,b");
}

TEST_F(Monitors, AFailureThatAnotherReaderHasSinceCounted_IsNotCountedAgain) {
  define_probe("batch: 2, max_attempts: 2");
  auto gate = close_gate();
  put("A", "gate=1 rollback");
  start_monitor();
  ASSERT_TRUE(blocked());
  // This session stands in for the other monitor. It gets the queue when the batch rolls back.
  Session other(database);
  other.begin("SELECT pg_advisory_lock(dbq_store.queue_lock(), 1)");
  ASSERT_TRUE(blocked(2));
  gate.reset();
  other.finish();
  write("mended", "");
  other("SELECT dbq_store.note_failure(1, 2, 'no luck', true, true, NULL)");
  other("SELECT pg_advisory_unlock_all()");
  EXPECT_TRUE(becomes(effects_query, "gate=1,rollback"));
}

TEST_F(Monitors, SigtermDuringALongService_HandsOverTheRestAndHasOneOutcome) {
  define_probe();
  auto gate = close_gate();
  Process& leaver = start_monitor();
  put("A", "gate=1 a");
  ASSERT_TRUE(blocked());
  leaver.signal(SIGTERM);
  start_monitor();
  ASSERT_TRUE(shares_become("0,2"));
  put("B", "b");
  ASSERT_TRUE(becomes(effects_query, "b"));
  gate.reset();
  EXPECT_THAT(leaver.wait(), Exits(0, "1 processed"));
  ok("tpmon drain -q A");
  EXPECT_EQ(runs(), "gate=1,b,a");
}

TEST_F(Monitors, OneThatLacksAServicesModule_LeavesItsQueuesToOneThatHasIt) {
  const std::string old = "groups:\n  G: {queues: [A], service: {module: libprobe.so, entry: probe}}\n";
  define(old);
  start_monitor();
  write("new.yaml", old + "  H: {partitions: 4, service: {module: libprobe.so, entry: probe}}\n");
  start_monitor("--config new.yaml");
  sql("SELECT dbq.put(queue, queue) FROM dbq.queues");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect", "5"));
  EXPECT_TRUE(shares_become("1,4"));
}

TEST_F(Monitors, TwoThatRunUntilEmpty_BothEndWhenEachHasABlockedQueue) {
  define_probe();
  auto gate = close_gate();
  put("A", "gate=1 retry=3600000");
  put("B", "gate=1 retry=3600000");
  Process& first = start_monitor("--until-empty");
  Process& second = start_monitor("--until-empty");
  ASSERT_TRUE(shares_become("1,1"));
  gate.reset();
  EXPECT_EQ(std::max(first.wait().status, second.wait().status), 1);
  EXPECT_EQ(effects(), "gate=1,gate=1");
}

TEST_F(Monitors, AnOwnerSleepsOnAFlagThatAnotherMonitorHolds) {
  define_probe();
  Session neighbour(database);
  neighbour("SELECT pg_advisory_lock(dbq_store.sleep_lock(), dbq_store.sleep_slot(id)) FROM dbq_store.queue");
  start_monitor();
  // A lane that is polled is read every 16 ms.
  const std::string resting =
      "SELECT max(state_change) < clock_timestamp() - interval '0.5 s' FROM pg_stat_activity"
      " WHERE datname = current_database() AND application_name = 'tpmon TEST service'";
  EXPECT_TRUE(becomes(resting, "t"));
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
  neighbour("SELECT pg_advisory_unlock_all()");
  EXPECT_TRUE(becomes("SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock())", "2"));
}

TEST_F(Monitors, OneThatTheDatabaseHasNoRecordOf_RegistersAgain) {
  define_probe();
  start_monitor();
  sql("DELETE FROM dbq_store.monitor; SELECT pg_terminate_backend(pid) FROM "
      "dbq_store.lock_holders(dbq_store.monitor_lock())");
  ASSERT_TRUE(state_becomes("A", "instance", "2"));
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
}

class Serial : public System, public testing::WithParamInterface<std::tuple<int, int, int>> {};

// The service reads a counter and writes it back with no row lock, so any overlap loses an update.
TEST_P(Serial, AQueuesServiceNeverOverlapsItself_WhileOwnershipIsShuffled) {
  const auto [batch, threads, monitors] = GetParam();
  define(
      fmt::format("threads: {}\ngroups: {{G: {{partitions: 3, on_rollback_limit: dead_letter,"
                  " service: {{sql: f, batch: {}, max_attempts: 1}}}}}}",
                  threads, batch));
  sql("CREATE TABLE counter AS SELECT 'G_' || g AS queue, 0 AS n FROM generate_series(1, 3) g;"
      "CREATE FUNCTION f(m dbq.message) RETURNS void LANGUAGE plpgsql AS $$ DECLARE seen int; BEGIN"
      " SELECT n INTO seen FROM counter WHERE queue = m.queue; PERFORM pg_sleep(0.001);"
      " IF seen + 1 <> m.seq THEN RAISE 'overlap or disorder'; END IF;"
      " UPDATE counter SET n = seen + 1 WHERE queue = m.queue; END $$");
  for (int i = 0; i < monitors; ++i) start_monitor();
  sql("SELECT dbq.put_many(queue, array_fill('x'::text, '{400}')) FROM dbq.queues");
  ASSERT_TRUE(eventually([&, count = monitors] {
    sql(
        fmt::format("SELECT pg_advisory_xact_lock(dbq_store.spread_lock(), hashtext('TPMON'));"
                    "UPDATE dbq_store.ownership SET monitor_id = 1 + monitor_id % {};"
                    "UPDATE dbq_store.monitor SET share_revision = share_revision + 1",
                    count));
    return sql("SELECT sum(depth) FROM dbq.queues") == "0";
  }));
  EXPECT_EQ(sql("SELECT n FROM counter"), "400,400,400");
}

INSTANTIATE_TEST_SUITE_P(BatchThreadsMonitors, Serial,
                         testing::Values(std::tuple(1, 4, 2), std::tuple(7, 1, 3), std::tuple(64, 8, 1),
                                         std::tuple(1000, 2, 2)));

}  // namespace
}  // namespace tpmon::test
