// The tables of docs/rules.md, a row at a time, through the real monitor.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Rules : public System {
 protected:
  void define_rules(const std::string& operands, const std::string& group = "", const std::string& queue = "") {
    define_text(fmt::format(
        "set service_group=TEST\nset module=libprobe.so\nset dbq_service=\"probe=probe\"\n{}\n"
        "dbqgrpdef -d WORK -p S -k 1 {}\ndbqdef -q A -d WORK -n PG {}\ndbqdef -q B -d WORK -n PG\n"
        "dbqsrvdef -v probe -p S --backoff 1ms\ndbqgrpdef -d USER -k 1 -u user\ndbqdef -q OUT -d USER -n PG -l 2\n",
        operands, group, queue));
  }
  [[nodiscard]] long run_count() const { return std::ranges::count(read_file(directory / "runs"), '\n'); }
  // Makes a statement on one of tpmon's tables fail, as a broken disk or a damaged table would.
  void sabotage(const std::string& event, const std::string& code) {
    sql("CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'sabotaged' USING ERRCODE = "
        "'" +
        code + "'; END $$; CREATE TRIGGER sabotage BEFORE " + event + " FOR EACH ROW EXECUTE FUNCTION sabotage()");
  }
};

TEST_F(Rules, RollbackLimit_StopsTheQueueWithTheMessageAtItsHead) {
  for (const auto& [operand, expected_runs] : std::vector<std::pair<std::string, int>>{
           {"", 6}, {"set dbq_rollback_retry_count=-1", 1}, {"set dbq_rollback_retry_count=1", 2}}) {
    define_rules(operand);
    ok("rm -f runs; eedbqstop -q A; eedbqskip -q A -s all; eedbqstart -q A");
    put("A", "rollback behind");
    EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "A holds 2 messages (stopped"));
    EXPECT_EQ(run_count(), expected_runs);
    EXPECT_EQ(state("A", "rollbacks, last_error"), fmt::format("{}|no luck", expected_runs));
  }
  EXPECT_EQ(effects(), "");
}

TEST_F(Rules, RollbackLimitWithSkip_DeadLettersWithTheLastErrorAndMovesOn) {
  define_rules("set dbq_rollback_retry_count=2", "-s skip");
  put("A", "badsql behind");
  ok("tpmon run --until-empty");
  EXPECT_EQ(runs(), "badsql,badsql,badsql,behind");
  EXPECT_EQ(sql("SELECT queue, reason, error FROM dbq_store.dead_letter"), "A|rollback_limit|division by zero");
}

TEST_F(Rules, ASkipThatCannotBeStored_StopsTheQueue) {
  define_rules("set dbq_rollback_retry_count=-1", "-s skip");
  sabotage("INSERT ON dbq_store.dead_letter", "XX001");
  put("A", "rollback behind");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "sabotaged"));
  EXPECT_EQ(state("A", "reading, depth"), "stopped|2");
}

TEST_F(Rules, RollbackLimitZero_NeverActs) {
  define_rules("set dbq_rollback_retry_count=0", "-s skip");
  put("A", "rollback");
  start_monitor();
  EXPECT_TRUE(state_becomes("A", "rollbacks > 11, reading, depth", "t|running|1"));
  EXPECT_THAT(state("A", "blocked_reason"), HasSubstr("no luck"));
}

TEST_F(Rules, TheCountIsKeptInTheDatabaseAndClearedByResuming) {
  define_probe("max_attempts: 3", "", "threads: 1");
  sql("SELECT dbq.put('A', 'rollback'); UPDATE dbq_store.message SET rollbacks = 2");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "reading, rollbacks", "stopped|3"));
  EXPECT_EQ(run_count(), 1);
  ok("eedbqstart -q A");
  ASSERT_TRUE(state_becomes("A", "reading, rollbacks", "stopped|3"));
  EXPECT_EQ(run_count(), 4);
}

struct StartCase {
  std::string mode;
  bool stops_at_normal_start;
  bool stops_at_restart;
};

class StartModes : public Rules, public testing::WithParamInterface<int> {
 protected:
  // Leaves A reading and B stopped, ends the monitor one way or the other, and starts it again.
  std::string after(const std::string& stop) {
    ok("eedbqstart -q A; eedbqstop -q B; " + stop);
    start_monitor();
    return state("A", "reading") + " " + state("B", "reading");
  }
};

TEST_P(StartModes, DecideWhichQueuesRead) {
  const StartCase row = std::vector<StartCase>{
      {"no", false, false}, {"start", true, false}, {"restart", false, true}, {"all", true, true}}[GetParam()];
  define_rules("set dbq_uap_stop=" + row.mode);
  start_monitor();
  EXPECT_EQ(state("A", "reading"), row.stops_at_normal_start ? "stopped" : "running");
  EXPECT_EQ(after("tpmon stop"), row.stops_at_normal_start ? "stopped stopped" : "running running");
  EXPECT_EQ(after("tpmon stop --no-drain"), row.stops_at_restart ? "stopped stopped" : "running stopped");
  EXPECT_EQ(state("OUT", "reading"), "running");
}

INSTANTIATE_TEST_SUITE_P(Table, StartModes, testing::Range(0, 4));

TEST_F(Rules, AQueuesOwnStartModeOverridesTheOperand) {
  define_rules("set dbq_uap_stop=all", "", "-t no");
  start_monitor();
  EXPECT_EQ(state("A", "reading") + " " + state("B", "reading"), "running stopped");
}

TEST_F(Rules, AStartAfterAKillIsARestart_AndOneBesideARunningMonitorIsNeither) {
  define_rules("set dbq_uap_stop=restart");
  Process& first = start_monitor();
  Process& second = start_monitor();
  EXPECT_EQ(state("A", "reading"), "running");
  first.end(SIGKILL);
  second.end(SIGKILL);
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.running_monitor", "0"));
  start_monitor();
  EXPECT_EQ(state("A", "reading"), "stopped");
}

TEST_F(Rules, ANormalStartLogsTheStopsItClears_AndKeepsThoseMadeWhileDownAndInhibits) {
  define_rules("set dbq_inhibit_use=Y");
  start_monitor();
  ok("eedbqstop -q A --why online; tpmon stop; eedbqstop -q B; eedbqinhibit -q A");
  EXPECT_THAT(start_monitor().err(), HasSubstr("queue A is resumed by this normal start"));
  EXPECT_EQ(state("A", "reading, writing") + " " + state("B", "reading"), "running|inhibited stopped");
}

TEST_F(Rules, WithYaml_NoStartResumesAQueue) {
  define_probe();
  start_monitor();
  ok("eedbqstop -q A; tpmon stop");
  start_monitor();
  EXPECT_EQ(state("A", "reading"), "stopped");
}

class FaultLevel : public Rules, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    define_rules(
        fmt::format("set dbq_read_error_uap_stop={}\nset dbq_rollback_retry_count=1\nset thread_no=1", GetParam()),
        "-s skip");
  }
};

TEST_P(FaultLevel, AnErrorReadingAMessage_Stops) {
  put("A", "x");
  sql("CREATE OR REPLACE FUNCTION dbq_store.queue_lock() RETURNS integer LANGUAGE plpgsql AS $$ DECLARE stack text;"
      " BEGIN GET DIAGNOSTICS stack = PG_CONTEXT; IF stack ~ 'dbq_store.read[(]' THEN RAISE data_corrupted; END IF;"
      " RETURN 1953525001; END $$");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "stopped: a message could not be read: data_corrupted"));
}

TEST_P(FaultLevel, AnErrorMarkingItRead_Stops) {
  sabotage("DELETE ON dbq_store.message", "XX001");
  put("A", "x");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "stopped: message 1 could not be marked read: sabotaged"));
  EXPECT_EQ(effects(), "");
}

TEST_P(FaultLevel, AServiceThatTakesItsThreadDown_Stops) {
  put("A", "throw");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "stopped: the service failed on message 1"));
}

TEST_P(FaultLevel, ASyncPointFailure_RetriesUncountedOrStops) {
  sql("ALTER TABLE effect ADD UNIQUE (body) DEFERRABLE INITIALLY DEFERRED");
  for (const char* body : {"note=x+note=x", "note=x+note=x+commit", "keep+note=x+note=x"}) {
    put("A", body);
    EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "duplicate key"));
    EXPECT_EQ(state("A", "reading, rollbacks, depth"), GetParam() == 1 ? "running|0|1" : "stopped|0|1") << body;
    ok("eedbqstop -q A; eedbqskip -q A; eedbqstart -q A");
  }
}

TEST_P(FaultLevel, KillAndAbrt_AreCountedRollbacksThatReplaceTheThread) {
  put("A", "thread thread kill+note=never abrt thread");
  const Finished end = run("tpmon run --until-empty");
  EXPECT_THAT(end, Exits(0, "KFSB55350-E service probe on queue A ended its thread with code 8"));
  EXPECT_EQ(sql("SELECT body FROM effect WHERE body <> 'thread'"),
            "thread has run 1,thread has run 2,thread has run 1");
  EXPECT_EQ(sql("SELECT rollbacks FROM dbq_store.dead_letter"), "2,2");
}

INSTANTIATE_TEST_SUITE_P(Table, FaultLevel, testing::Values(1, 2));

TEST_F(Rules, EndCheck_HoldsANormalEndAndReportsAtItsInterval) {
  define_rules("set dbq_endcheckmsg_interval=1");
  Process& monitor = start_monitor();
  ok("eedbqstop -q A; echo x | tpmon put -q A; echo x | tpmon put -q OUT");
  EXPECT_THAT(run("tpmon stop --wait 0.1"), Exits(75, "A holds 1 message (stopped"));
  EXPECT_TRUE(eventually([&] { return monitor.err().find("TPM00006-W") != monitor.err().rfind("TPM00006-W"); }));
  ok("eedbqstart -q A");
  EXPECT_THAT(monitor.wait(), Exits(0, "ended normally: 1 processed"));
}

TEST_F(Rules, EndCheckIntervalZero_ReportsOnce) {
  define_rules("set dbq_endcheckmsg_interval=0");
  put("A", "retry=50");
  Process& monitor = start_monitor();
  EXPECT_EQ(run("tpmon stop --wait 0").status, 75);
  ASSERT_TRUE(monitor.logs("TPM00006-W"));
  const long reported_at = run_count();
  ASSERT_TRUE(eventually([&] { return run_count() > reported_at + 45; }));
  EXPECT_EQ(monitor.err().find("TPM00006-W"), monitor.err().rfind("TPM00006-W"));
}

TEST_F(Rules, EndCheckModeNo_EndsNormallyWithMessagesUnread) {
  define_rules("set dbq_endcheck_mode=NO");
  Process& monitor = start_monitor();
  ok("eedbqstop -q A; echo x | tpmon put -q A; tpmon stop");
  EXPECT_THAT(monitor.wait(), Exits(0, "ended normally: 0 processed"));
}

TEST_F(Rules, AQueueWithNoReader_IsWarnedOfAtItsIntervalOrNotAtAll) {
  define_rules("set dbq_readcheckmsg_interval=0");
  ok("eedbqchgr -g ABSENT -q A -f");
  EXPECT_THAT(run("tpmon run --until-empty").err, Not(HasSubstr("KFSB45612-W")));
  define_rules("set dbq_readcheckmsg_interval=10");
  Process& monitor = start_monitor();
  EXPECT_TRUE(eventually([&] { return monitor.err().find("KFSB45612-W") != monitor.err().rfind("KFSB45612-W"); }));
  EXPECT_THAT(monitor.err(),
              testing::AllOf(HasSubstr("no server is reading queue A"), Not(HasSubstr("reading queue B"))));
}

TEST_F(Rules, WorkThatFindsNoEntryInTheRunQueue_IsLoggedAndServedByTheNextSweep) {
  define_text(
      "set thread_no=1\nset tpmon_run_queue=1\nset dbq_reqbuf_retry_timer=1\nset module=libprobe.so\n"
      "set dbq_service=\"p=probe\"\ndbqgrpdef -d G -p S\ndbqsrvdef -v p -p S\n"
      "dbqdef -q A -d G -n PG\ndbqdef -q B -d G -n PG\ndbqdef -q C -d G -n PG\n");
  Process& monitor = start_monitor();
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.lock_holders(dbq_store.sleep_lock())", "3"));
  sql("SELECT pg_advisory_lock(1), dbq.put('A', 'gate=1')");
  ASSERT_TRUE(blocked());
  sql("SELECT dbq.put('B', 'b'), dbq.put('C', 'c')");
  EXPECT_TRUE(monitor.logs("TPM00013-W"));
  sql("SELECT pg_advisory_unlock(1)");
  EXPECT_TRUE(becomes("SELECT body FROM effect ORDER BY 1", "b,c,gate=1"));
}

TEST_F(Rules, GroupOptionsWithNoEffect_AreWarnedOfAndOnesOutsideTheTableRefuseTheStart) {
  const auto serve = [&](const std::string& options) {
    write(config = "tpmon.def",
          "set module=libprobe.so\nset dbq_service=\"p=probe\"\ndbqsvgdef -p S -d G\ndbqsrvdef -v p -p S\n"
          "dbqdef -q A -d G -n PG\ndbqgrpdef -d G " +
              options);
    return run("tpmon apply; echo x | tpmon put -q A; tpmon run --until-empty");
  };
  EXPECT_THAT(serve("-t"), Exits(0, "-t is accepted and has no effect"));
  EXPECT_THAT(serve("-k 1 -c -o my -u uap"), Exits(0, "-c is accepted and has no effect"));
  EXPECT_EQ(effects(), "x,x");
  EXPECT_THAT(serve("-k 1 -t"), Exits(2, "tpmon.def:6: error: -t needs -k 0"));
  EXPECT_THAT(serve("-k 1 -u user"), Exits(2, "-p cannot be used with -u user"));
}

TEST_F(Rules, InhibitUseN_RefusesTheCommandAndInhibitsNothing) {
  define_rules("");
  EXPECT_THAT(run("eedbqinhibit -q A"),
              Exits(1, "KFSB95650-E eedbqinhibit: queue A is defined with dbq_inhibit_use=N"));
  sabotage("INSERT ON dbq_store.message", "53100");
  EXPECT_THAT(run("echo x | tpmon put -q A"), Exits(75, "sabotaged"));
  EXPECT_EQ(state("A", "writing"), "allowed");
}

TEST_F(Rules, InhibitUseY_AWriteFaultInhibitsAndARefusalDoesNot) {
  define_rules("set dbq_inhibit_use=Y");
  EXPECT_EQ(run("seq 3 | tpmon put -q OUT --wait 0").status, 3);
  EXPECT_EQ(state("OUT", "writing"), "allowed");
  put("A", "put=OUT");
  sql("SELECT dbq.get('OUT', 2)");
  sabotage("INSERT ON dbq_store.message", "58030");
  EXPECT_THAT(run("echo x | tpmon put -q B"), Exits(1, "B is now write-inhibited"));
  EXPECT_THAT(run("echo x | tpmon put -q B"), Exits(75, "write-inhibited: a write failed: sabotaged"));
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "OUT is write-inhibited"));
  EXPECT_EQ(state("A", "rollbacks, reading"), "0|running");

  sql("DROP TRIGGER sabotage ON dbq_store.message");
  ok("eedbqinhibit -q OUT -s off; tpmon run --until-empty");
  EXPECT_EQ(effects(), "put=OUT");
}

TEST_F(Rules, ASqlServicesWriteFault_InhibitsItsTarget) {
  sql("CREATE FUNCTION f(text) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN dbq.put('OUT', $1); END $$");
  define(
      "rules: {inhibit_use: true}\ngroups: {G: {queues: [A], service: {sql: f}}, U: {access: user, queues: [OUT, "
      "OTHER]}}");
  put("A", "x");
  sabotage("INSERT ON dbq_store.message", "53100");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "OUT is write-inhibited"));
  EXPECT_EQ(sql("SELECT queue FROM dbq.queues WHERE writing = 'inhibited'"), "OUT");
}

TEST_F(Rules, AQueuesBackoutThreshold_OutranksItsGroupsLimit) {
  define_probe("max_attempts: 9");
  ok("echo 'ALTER QLOCAL(A) BOTHRESH(2) BOQNAME(SMALL)' | tpmon runmqsc");
  put("A", "rollback+1 rollback+2 rollback+3 behind");
  ok("tpmon run --until-empty");
  EXPECT_EQ(run_count(), 7);
  EXPECT_EQ(effects(), "behind");
  EXPECT_EQ(sql("SELECT body, attempt FROM dbq.get('SMALL', 9)"), "rollback+1|1,rollback+2|1");
  EXPECT_EQ(sql("SELECT body, error FROM dbq.dead_letters"), "rollback+3|no luck");
}

}  // namespace
}  // namespace tpmon::test
