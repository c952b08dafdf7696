// pg_dump of a running system, restored into another cluster.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

const std::string use_up_xids =
    "DO $$ BEGIN FOR n IN 1..20000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$";

class Backup : public System {
 protected:
  static std::string program(const std::string& name) {
    return "'" + Server::shared().embedded().program(name).string() + "' ";
  }

  // The dump has its snapshot and its locks, and is waiting for its output to be read.
  std::unique_ptr<Process> start_slow_dump() {
    sql("CREATE SCHEMA a; CREATE TABLE a.dumped_first AS SELECT generate_series(1, 100000)");
    auto dump = spawn("mkfifo go; " + program("pg_dump") +
                      "\"$TPMON_DATABASE\" | { dd bs=1 count=1 >dump.sql; read -r _ <go; cat >>dump.sql; }");
    EXPECT_TRUE(eventually([&] { return !read_file(directory / "dump.sql").empty(); }));
    return dump;
  }
  void finish(Process& dump) {
    ok("echo >go");
    EXPECT_EQ(dump.wait().status, 0);
  }
  void restore(const std::string& copy) {
    ok(program("psql") + "-Xq -v ON_ERROR_STOP=1 -f dump.sql '" + copy + "'");
  }
};

class BackupRestored : public Backup, public testing::WithParamInterface<bool> {};

TEST_P(BackupRestored, AHalfConsumedRunningSystem_DrainsInAClusterWithOtherXids) {
  Server other;
  const std::string copy = other.new_database();
  Session restored(copy);
  restored("SET bytea_output = escape");
  if (GetParam()) {
    restored(std::string(use_up_xids)
                 .replace(use_up_xids.find("20000"), 5, sql("SELECT pg_current_xact_id()::text::int + 20000")));
  } else {
    sql(use_up_xids);
  }

  define_probe("batch: 4, max_attempts: 2");
  Session open_writer(database);
  open_writer("BEGIN; SELECT dbq.put('A', 'commits after the snapshot')");
  auto gate = close_gate();
  ok("(seq 500; echo x+reject; echo gate=1; seq 501 1000) | tpmon put -q A --job day; eedbqinhibit -q SMALL --why "
     "audit");
  sql("SELECT dbq.put('B', 'rollback'), dbq.put('B', 'behind'), dbq.put('OUT', 'd', dedup => 'd'), dbq.put('OUT', "
      "'later', delay => '1 day')");
  start_monitor();
  ASSERT_TRUE(blocked());
  ASSERT_TRUE(state_becomes("B", "reading", "stopped"));
  const std::string flags =
      "SELECT queue, depth, reading, stop_reason, writing, inhibit_reason, rollbacks, head_id, last_error, "
      "next_due_at FROM dbq.queues ORDER BY 1";
  const std::string dead = "SELECT to_jsonb(d) FROM dbq_store.dead_letter d";
  const std::string jobs = "SELECT j::text FROM dbq.jobs j";
  const std::vector before{sql(flags), sql(dead), sql(jobs)};
  ASSERT_THAT(before[1], HasSubstr("rejected"));

  const auto dump = start_slow_dump();
  gate.reset();
  open_writer("COMMIT");
  ok("tpmon drain -q A; eedbqstop -q A");
  finish(*dump);
  restore(copy);
  EXPECT_EQ(std::vector({restored(flags), restored(dead), restored(jobs)}), before);

  // A dump reads sequences after it takes its snapshot, so it may have an announcement that is in none of its rows.
  restored("SELECT setval('dbq_store.announced_revision', revision + 1) FROM dbq_store.manager");
  restored("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT dbq.put('A', 'new'); COMMIT");
  EXPECT_EQ(restored("SELECT dbq.put('OUT', 'd', dedup => 'd')"), "");
  EXPECT_THAT(run("tpmon run --until-empty --database '" + copy + "'"), Exits(1, "B holds 2 messages (stopped"));
  EXPECT_EQ(restored(effects_query),
            sql("SELECT generate_series(1, 500)") + ",gate=1," + sql("SELECT generate_series(501, 1000)") + ",new");
  EXPECT_EQ(restored("SELECT processed, dead FROM dbq.jobs"), "1001|1");
  EXPECT_EQ(restored("SELECT depth FROM dbq.queues WHERE queue = 'A'"), "0");
}

INSTANTIATE_TEST_SUITE_P(HigherXids, BackupRestored, testing::Bool());

TEST_F(Backup, DuringASlowDump_AMonitorStartsAppliesAndVacuumsAndWritersGoOn) {
  sql("CREATE FUNCTION f(bytea[]) RETURNS void LANGUAGE plpgsql AS 'BEGIN END'");
  define("groups: {G: {queues: [A], service: {sql: f, batch: 1000}}}");
  const auto dump = start_slow_dump();
  write("tpmon.yaml", "groups: {G: {queues: [A, B], service: {sql: f, batch: 1000}}}");
  EXPECT_TRUE(start_monitor().logs("queue B"));
  ok("seq 40000 | tpmon put -q B; tpmon drain -q B");
  EXPECT_TRUE(vacuums_while_serving("B"));
  ok("tpmon stop");
  finish(*dump);
}

}  // namespace
}  // namespace tpmon::test
