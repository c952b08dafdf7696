// A database that crashes, or runs out of something. Each service allows one attempt, so any charge would show.

#include <fmt/core.h>

#include <deque>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Database : public System {
 protected:
  void SetUp() override { define_probe("max_attempts: 1"); }
  void TearDown() override {
    server.fill_disk(false);
    System::TearDown();
  }

  void reconnect() {
    ASSERT_TRUE(eventually([&] {
      try {
        sql = Session(database);
        return true;
      } catch (const Disconnected&) {
        return false;
      }
    }));
  }

  std::deque<Session> take_every_connection() {
    std::deque<Session> hogs;
    try {
      while (true) hogs.emplace_back(database);
    } catch (const Disconnected& error) {
      EXPECT_THAT(error.what(), HasSubstr("connection slots"));
    }
    return hogs;
  }

  Server& server = Server::shared();
};

TEST_F(Database, CrashedInMidTransaction_WithRolledBackPutsAndAnIdleTransaction) {
  Process& monitor = start_monitor();
  sql("CREATE PROCEDURE in_vain() LANGUAGE plpgsql AS $$ BEGIN FOR n IN 1..10000 LOOP"
      " PERFORM dbq.put('A', 'never'); ROLLBACK; END LOOP; END $$");
  sql("CALL in_vain()");
  auto gate = close_gate();
  put("A", "gate=1 b");
  ASSERT_TRUE(blocked());
  server.crash();
  server.start();
  reconnect();
  Session idle(database);
  idle("BEGIN; SELECT pg_current_xact_id()");
  put("A", "c");
  EXPECT_TRUE(becomes(effects_query, "gate=1,b,c"));
  monitor.end(SIGKILL);
  put("A", "d");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "gate=1,b,c,d");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(Database, ABackendKilled_RestartsTheServerUnderTheSamePostmaster) {
  start_monitor();
  auto gate = close_gate();
  put("A", "gate=1 b");
  ASSERT_TRUE(blocked());
  kill(std::stoi(sql("SELECT pid FROM dbq_store.lock_holders(dbq_store.queue_lock()) WHERE id = 1")), SIGKILL);
  ASSERT_TRUE(eventually([&] { return !sql.error_of("SELECT").empty(); }));
  reconnect();
  put("A", "c");
  EXPECT_TRUE(becomes(effects_query, "gate=1,b,c"));
}

TEST_F(Database, OutOfConnections_AMonitorWaitsAndThenServesWithThoseItCanGet) {
  put("A", "a");
  auto hogs = take_every_connection();
  EXPECT_THAT(run("echo x | tpmon put -q A"), Exits(75, "connection slots"));
  const auto monitor = spawn("exec tpmon run");
  ASSERT_TRUE(monitor->logs("connection slots"));
  // Enough for its duties, its gateway and one of its threads.
  hogs.erase(hogs.begin(), hogs.begin() + 7);
  ASSERT_TRUE(becomes(effects_query, "a"));
  for (int i = 0; i < 20; ++i) sql(i % 2 == 0 ? "SELECT dbq.put('A', 'x')" : "SELECT dbq.put('B', 'x')");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect", "21"));
}

TEST_F(Database, OutOfDisk_ServicesWaitUnchargedAndPutsAreRefusedWhole) {
  const std::string fill = "sql=INSERT/**/INTO/**/ballast/**/SELECT/**/generate_series(1,1000)";
  sql("CREATE TABLE ballast (n int)");
  // A new WAL segment must not be needed, or the server would stop. The next test has that.
  Session(Server::as("tpmon", database))("SELECT pg_switch_wal(); CREATE TABLE first_in_segment ()");
  put("B", "a");
  Process& monitor = start_monitor();
  ASSERT_TRUE(becomes(effects_query, "a"));
  server.fill_disk(true);
  put("A", fill + " c");
  EXPECT_TRUE(monitor.logs("No space left on device"));
  EXPECT_THAT(state("A", "blocked_reason"), HasSubstr("No space left on device"));
  EXPECT_THAT(run("seq 3000 | tpmon put -q B"), Exits(75, "No record was put"));
  server.fill_disk(false);
  EXPECT_TRUE(becomes(effects_query, "a," + fill + ",c"));
  EXPECT_EQ(sql("SELECT count(*) FROM ballast"), "1000");
}

TEST_F(Database, OutOfDiskForItsLog_TheServerStopsAndNothingIsLost) {
  Process& monitor = start_monitor();
  auto gate = close_gate();
  put("A", "gate=1 b");
  ASSERT_TRUE(blocked());
  server.fill_disk(true);
  // This uses up any segments that are there to be reused.
  ASSERT_TRUE(eventually(
      [&] { return !sql.error_of("SELECT pg_logical_emit_message(true, '', repeat('x', 20000000))").empty(); }));
  EXPECT_THAT(read_file(server.directory() / "tpmon-data/postgres.log"),
              testing::ContainsRegex("PANIC: +could not write.*No space"));
  server.fill_disk(false);
  server.recover();
  reconnect();
  EXPECT_TRUE(becomes(effects_query, "gate=1,b"));
  EXPECT_TRUE(monitor.running());
}

TEST_F(Database, AFrozenListener_CannotFillTheNotificationQueue) {
  // Before PostgreSQL 17 the queue always has 8 GB, so the test lowers tpmon's share of it to ten pages.
  sql("CREATE OR REPLACE FUNCTION dbq_store.notify_limit() RETURNS float8 LANGUAGE sql RETURN 10.0 / 1048576;"
      "CREATE PROCEDURE writer() LANGUAGE plpgsql AS $$ BEGIN FOR n IN 1..8000 LOOP"
      " PERFORM dbq.put('OUT', 'x'); COMMIT; END LOOP; END $$");
  // Unlike a monitor's, this session is never ended for its silence. An open transaction stops it reading.
  Session listener(database);
  listener("LISTEN dbq_put");
  listener("SELECT pg_advisory_lock(dbq_store.sleep_lock(), dbq_store.sleep_slot(id)) FROM dbq_store.queue; BEGIN");
  sql("CALL writer()");
  EXPECT_EQ(sql("SELECT round(pg_notification_queue_usage() * 1048576)"), "11");
  EXPECT_EQ(state("OUT", "depth"), "8000");
  start_monitor();
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
}

TEST_F(Database, AFrozenLoneMonitor_SoonStopsCostingWritersANotification) {
  Process& monitor = start_monitor();
  const std::string flags = "SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock())";
  ASSERT_TRUE(becomes(flags, "2"));
  monitor.signal(SIGSTOP);
  put("A", "a");
  EXPECT_THAT(run("tpmon stop"), Exits(75, "lost its session before it ended"));
  EXPECT_TRUE(becomes(flags, "0"));
  EXPECT_THAT(ok("tpmon status"), HasSubstr("No monitor is running"));
  monitor.signal(SIGCONT);
  EXPECT_THAT(monitor.wait(), Exits(0, "ended normally"));
  EXPECT_EQ(effects(), "a");
}

}  // namespace
}  // namespace tpmon::test
