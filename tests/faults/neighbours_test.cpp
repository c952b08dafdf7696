// What other sessions, and the passing of time, can do to a queue. Cost is counted in index entries, not seconds.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Neighbours : public System {
 protected:
  void SetUp() override {
    define_probe("max_attempts: 1");
    ASSERT_TRUE(
        becomes("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = "
                "'client backend'",
                "1"));
    await_counts();
    updates_by_migrations_ = updates();
  }

  // PostgreSQL 14 shows counts late, but in the order of their reports.
  void await_counts() {
    sql("CREATE TABLE marker (); ANALYZE marker");
    EXPECT_TRUE(becomes("SELECT pg_stat_get_analyze_count('marker'::regclass)", "1"));
    sql("DROP TABLE marker");
  }

  // A row of figures is written at most once a second and only for its own minute, so its chain of versions stays
  // short.
  int updates() {
    return std::stoi(sql(
        "SELECT sum(n_tup_upd) FROM pg_stat_user_tables WHERE schemaname = 'dbq_store' AND relname <> 'figures'"));
  }

  // A session reports its counts when it ends.
  long entries_read_once_deleted(int messages) {
    EXPECT_TRUE(becomes("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'tpmon TEST %'", "0"));
    await_counts();
    EXPECT_TRUE(becomes(
        fmt::format("SELECT n_tup_del >= {} FROM pg_stat_user_tables WHERE relname = 'message'", messages), "t"));
    return std::stol(
        sql("SELECT sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname IN "
            "('message', 'removal'))"
            " FROM pg_stat_user_tables WHERE relname IN ('message', 'removal')"));
  }

  // A reader that walked what it had consumed would read over 100 entries for each message.
  void expect_flat_cost(
      Process& monitor, const std::function<void()>& before_the_end = [] {}, long other_entries = 0) {
    constexpr int waves = 150;
    constexpr int messages = waves * 10;
    const auto began = std::chrono::steady_clock::now();
    for (int wave = 1; wave <= waves; ++wave) {
      put("A", "a b c d e f g h i j");
      ASSERT_TRUE(becomes("SELECT count(*) FROM effect WHERE queue = 'A'", std::to_string(wave * 10)));
    }
    before_the_end();
    monitor.end(SIGTERM);
    EXPECT_LT(entries_read_once_deleted(messages) - other_entries, 20 * messages);
    EXPECT_LT(updates() - updates_by_migrations_, 12) << "a row is updated for each message, commit or beat";
    EXPECT_LE(std::stoi(sql("SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'figures'")),
              (std::chrono::steady_clock::now() - began) / std::chrono::seconds(1) + 2);
  }

 private:
  int updates_by_migrations_ = 0;
};

struct Holder {
  const char* take;
  const char* release;
  const char* named;
};
std::ostream& operator<<(std::ostream& stream, const Holder& holder) {
  return stream << holder.named;
}

class HeldSnapshot : public Neighbours, public testing::WithParamInterface<Holder> {};

TEST_P(HeldSnapshot, LeavesTheCostFlatAndIsNamedByStatus) {
  Session holder(Server::as("tpmon", database) + "&application_name=report");
  holder(GetParam().take);
  expect_flat_cost(start_monitor(), [&] { EXPECT_THAT(ok("tpmon status"), HasSubstr(GetParam().named)); });
  holder(GetParam().release);
  EXPECT_THAT(ok("tpmon status"), Not(HasSubstr("held back")));
}

INSTANTIATE_TEST_SUITE_P(
    By, HeldSnapshot,
    testing::Values(Holder{"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT", "COMMIT", "(report)"},
                    Holder{"BEGIN; CREATE TABLE t (); PREPARE TRANSACTION 'stale'", "COMMIT PREPARED 'stale'",
                           "prepared transaction 'stale'"},
                    Holder{"SELECT pg_create_logical_replication_slot('stale', 'pgoutput')",
                           "SELECT pg_drop_replication_slot('stale')", "replication slot stale"}));

TEST_F(Neighbours, ASlowServiceOnAnotherQueue_LeavesTheCostFlat) {
  auto gate = close_gate();
  put("B", "gate=1");
  Process& monitor = start_monitor();
  ASSERT_TRUE(blocked());
  expect_flat_cost(monitor, [&] { gate.reset(); });
}

TEST_F(Neighbours, ABacklogOnAStoppedQueue_LeavesTheCostFlat) {
  ok("eedbqstop -q B; seq 100000 | tpmon put -q B");
  // A census counts each of those once.
  expect_flat_cost(
      start_monitor(), [&] { ok("for n in 1 2 3 4 5; do eedbqls; tpmon status; done"); }, 100'000);
}

TEST_F(Neighbours, AnOpenWriterInAnotherDatabase_HidesNothing) {
  Session elsewhere(Server::shared().new_database());
  elsewhere("BEGIN; CREATE TABLE t ()");
  start_monitor();
  sql("BEGIN; SELECT dbq.put('A', 'undone'); ROLLBACK");
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
}

TEST_F(Neighbours, AQueueWhoseSleepFlagAnotherQueuesWriterHolds_IsServed) {
  define("groups: {G: {partitions: 1025, service: {module: libprobe.so, entry: probe}}}");
  const std::string put =
      "SELECT dbq.put(name, n::text) FROM (SELECT name, rank() OVER (ORDER BY id) AS n FROM dbq_store.queue WHERE "
      "group_name = 'G') q WHERE n = ";
  Session writer(database);
  writer("BEGIN; " + put + "1");
  start_monitor();
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock())", "1023"));
  sql(put + "1025");
  EXPECT_TRUE(becomes(effects_query, "1025"));
  writer("COMMIT");
  EXPECT_TRUE(becomes(effects_query, "1025,1"));
  EXPECT_TRUE(becomes("SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock())", "1024"));
}

TEST_F(Neighbours, AWriterWithTheOlderXidThatPutsLater_ComesLater) {
  sql("CREATE TABLE account AS SELECT 0 AS balance");
  Session older(database);
  older("BEGIN; SELECT pg_current_xact_id()");
  sql("UPDATE account SET balance = 1; SELECT dbq.put('A', 'first')");
  older("UPDATE account SET balance = 2; SELECT dbq.put('A', 'second'); COMMIT");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "first,second");
}

TEST_F(Neighbours, AWriterPausedBetweenItsNumberAndItsInsert_IsDelivered) {
  sql("CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); "
      "RETURN NEW; END $$;"
      "CREATE TRIGGER pause BEFORE INSERT ON dbq_store.message FOR EACH ROW WHEN (NEW.body = 'paused') EXECUTE "
      "FUNCTION pause()");
  start_monitor();
  auto gate = close_gate();
  Session writer(database);
  writer.begin("SELECT dbq.put('A', 'paused')");
  ASSERT_TRUE(blocked());
  for (const char* effects : {"a", "a,a", "a,a,a"}) {
    put("A", "a");
    ASSERT_TRUE(becomes(effects_query, effects));
  }
  sql("SELECT dbq_store.take_census(1)");
  gate.reset();
  EXPECT_EQ(writer.finish(), "1");
  put("A", "z");
  EXPECT_TRUE(becomes(effects_query, "a,a,a,paused,z"));
}

TEST_F(Neighbours, AHeadRowLockedFromPsql_IsWaitedForAndReported) {
  put("A", "a b");
  Session curious(database);
  const std::string backend =
      curious("BEGIN; SELECT pg_backend_pid() FROM dbq_store.message ORDER BY seq LIMIT 1 FOR UPDATE");
  start_monitor();
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%a lock held by backend " + backend + "'", "t"));
  EXPECT_EQ(runs(), "a");
  curious("COMMIT");
  EXPECT_TRUE(becomes(effects_query, "a,b"));
}

TEST_F(Neighbours, ATableLockThatOutlastsTheRolesTimeouts_StopsNoQueue) {
  define_probe("max_attempts: 1");
  for (const std::string setting : {"lock_timeout", "statement_timeout"}) {
    for (const std::string mode : {"ACCESS EXCLUSIVE", "SHARE"}) {
      put("A", "a");
      Session locker(database);
      locker("BEGIN; LOCK dbq_store.message IN " + mode + " MODE");
      const auto monitor = spawn("PGOPTIONS='-c " + setting + "=500ms' exec tpmon run --no-apply");
      ASSERT_TRUE(monitor->logs("queue A is waiting: canceling statement")) << monitor->err();
      locker("COMMIT");
      ASSERT_TRUE(state_becomes("A", "depth, reading", "0|running"));
    }
  }
}

TEST_F(Neighbours, OneHugeTransaction_SurvivesAStopAFailureAndAKillInMidBatch) {
  sql("CREATE SEQUENCE failures; CREATE FUNCTION f(bodies text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
      " INSERT INTO effect (body) SELECT unnest(bodies);"
      " IF '20500' = ANY (bodies) THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;"
      " IF '50500' = ANY (bodies) AND nextval('failures') = 1 THEN RAISE 'once'; END IF;"
      " IF '80500' = ANY (bodies) THEN PERFORM pg_advisory_xact_lock_shared(2); END IF; END $$");
  define("name: TEST\ngroups: {WORK: {queues: [A], service: {sql: f, batch: 1000}}}");
  ok("seq 100000 | tpmon put -q A --atomic");
  Session gates(database);
  gates("SELECT pg_advisory_lock(1), pg_advisory_lock(2)");
  Process& monitor = start_monitor();
  ASSERT_TRUE(blocked());
  const auto stopper = spawn("eedbqstop -q A");
  ASSERT_TRUE(blocked(2));
  gates("SELECT pg_advisory_unlock(1)");
  EXPECT_EQ(stopper->wait().status, 0);
  ok("eedbqstart -q A");
  ASSERT_TRUE(blocked());
  monitor.end(SIGKILL);
  gates("SELECT pg_advisory_unlock(2)");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*), bool_and(body::int = place) FROM (SELECT body, row_number() OVER (ORDER BY n) "
                "place FROM effect) e"),
            "100000|t");
}

TEST_F(Neighbours, LargeBatchesWithFailures_MakeNoSubtransactionsOrMultixacts) {
  define_probe("batch: 1000");
  const std::string multixacts = sql("SELECT mxid_age('1')");
  Session long_one(database);
  long_one("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
  ok("(seq 1500; echo reject; yes put=OUT+reply=r | head -n 1500 || true) | tpmon put -q A --reply-to OUT; tpmon "
     "run --until-empty");
  // A row written in a subtransaction has that one's xid.
  EXPECT_EQ(sql("SELECT count(*), bool_and(xmin::text = xid::text) FROM effect"), "3000|t");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq_store.message WHERE xmin::text NOT IN (SELECT xid::text FROM effect)"),
            "1");
  EXPECT_EQ(sql("SELECT mxid_age('1')"), multixacts);
}

TEST_F(Neighbours, AStoppedQueueOlderThanEveryRetention_KeepsEveryMessage) {
  define_probe("", "", "rules: {dedup_window: 1ms}");
  ok("eedbqstop -q A; seq 3 | tpmon put -q A --job old");
  sql("SELECT dbq.put('A', '4', dedup => 'd');"
      "UPDATE dbq_store.message SET put_at = put_at - interval '20 years';"
      "UPDATE dbq_store.job SET started_at = started_at - interval '20 years'");
  start_monitor();
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.dedup", "0"));
  ok("tpmon job forget old; eedbqstart -q A");
  EXPECT_TRUE(becomes(effects_query, "1,2,3,4"));
}

TEST_F(Neighbours, AReplayedMessageThatFailsAgain_MeetsTheSamePolicyAndKeepsItsHistory) {
  define_probe("max_attempts: 2", "on_rollback_limit: dead_letter");
  ok("echo rollback | tpmon put -q A --key k --job day; tpmon run --until-empty");
  const std::string id = sql("SELECT id FROM dbq_store.dead_letter");
  ok("tpmon dead replay --all --why retry; tpmon run --until-empty");
  EXPECT_EQ(runs(), "rollback,rollback,rollback,rollback");
  EXPECT_EQ(sql("SELECT id, reason, error, key, job, replays FROM dbq_store.dead_letter"),
            id + "|rollback_limit|no luck|k|day|1");
  EXPECT_EQ(sql("SELECT why FROM dbq.audit WHERE action LIKE 'replay%'"), "retry");
}

class SkewedClock : public Neighbours, public testing::WithParamInterface<const char*> {};

TEST_P(SkewedClock, OnTheMonitor_ChangesNoDelayExpiryOrOrder) {
  define_probe();
  const auto monitor = spawn(fmt::format(
      "export TZ=Asia/Kathmandu PGTZ=America/Adak DONT_FAKE_MONOTONIC=1 FAKETIME='{}'\n"
      "export LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1); date +%s >clock; exec tpmon run",
      GetParam()));
  start_monitor();
  ASSERT_TRUE(monitor->logs("TPM00001-I"));
  EXPECT_EQ(sql("SELECT round(abs(" + read_file(directory / "clock") + " - extract(epoch FROM now())) / 3600)"),
            "1");
  ASSERT_TRUE(shares_become("1,1"));
  sql("ALTER TABLE effect ADD at timestamptz DEFAULT clock_timestamp(); CREATE TABLE began AS SELECT now() AS at");
  for (const char* queue : {"A", "B"}) {
    sql(
        fmt::format("SELECT dbq.put('{0}', 'retry=700', expiry => '30 min'), dbq.put('{0}', 'b'),"
                    " dbq.put('{0}', 'soon', delay => '1 s'), dbq.put('{0}', 'not yet', delay => '30 min')",
                    queue));
  }
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.message WHERE retry_at IS NOT NULL", "2"));
  write("mended", "");
  ASSERT_TRUE(becomes("SELECT body FROM effect ORDER BY queue, n", "retry=700,b,soon,retry=700,b,soon"));
  EXPECT_EQ(sql("SELECT bool_and(e.at >= began.at + interval '0.7 s') FROM effect e, began"), "t");
}

INSTANTIATE_TEST_SUITE_P(AnHour, SkewedClock, testing::Values("+1h", "-1h"));

}  // namespace
}  // namespace tpmon::test
