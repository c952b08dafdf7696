// The eedbq commands, drain and dead letters.

#include <nlohmann/json.hpp>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::AllOf;

class Operator : public System {
 protected:
  void SetUp() override { define_probe("batch: 8, max_attempts: 1"); }
  nlohmann::json json(const std::string& command) { return nlohmann::json::parse(ok(command + " --json")); }
};

TEST_F(Operator, Eedbqls_HasItsFixedFieldsAndFilters) {
  put("SMALL", "a");
  const auto row = json("eedbqls -q SMALL").at(0);
  for (const auto& [field, value] :
       nlohmann::json::parse(R"({"queue": "SMALL", "group": "USER", "depth": 1, "capacity": 2,
      "reading": "running", "stop_reason": null, "blocked_reason": null, "writing": "allowed", "reader": "TEST", "rollbacks": 0})")
           .get<std::map<std::string, nlohmann::json>>()) {
    EXPECT_EQ(row.at(field), value) << field;
  }
  EXPECT_TRUE(row.at("oldest_age_s").is_number());
  EXPECT_EQ(json("tpmon eedbqls -d USER -g TEST").size(), 2U);
  EXPECT_THAT(run("eedbqls -q NOPE"), Exits(1, "queue NOPE does not exist"));
  EXPECT_THAT(run("eedbqstop -g TSET -q A"), Exits(1, "did you mean TEST?"));
}

TEST_F(Operator, APoisonMessage_IsExplainedAndMendedByTheCommandsShown) {
  put("A", "a rollback c");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "reading", "stopped"));
  EXPECT_THAT(ok("eedbqls -q A"),
              AllOf(HasSubstr("stopped: message 2 rolled back 1 time: no luck"), HasSubstr("head        seq 2"),
                    HasSubstr("last error  no luck"), HasSubstr("eedbqskip -q A -s one -n 2")));
  EXPECT_THAT(run("eedbqskip -q A -s one -n 2"), Exits(0, "KFSB95634-I"));
  EXPECT_THAT(run("eedbqskip -q A -s one -n 2"), Exits(1, "its head is 3"));
  EXPECT_THAT(run("eedbqstart -q A"), Exits(0, "KFSB95647-I"));
  EXPECT_TRUE(becomes(effects_query, "a,c"));
  const auto letter = json("tpmon dead list").at(0);
  EXPECT_EQ(
      letter["queue"].get<std::string>() + letter["reason"].get<std::string>() + letter["error"].get<std::string>(),
      "Askippedno luck");
}

TEST_F(Operator, AQueueThatIsNotMoving_SaysWhy) {
  put("A", "gate=1");
  EXPECT_EQ(state("A", "blocked_reason, remedy"), "no monitor named TEST is running|tpmon start");
  const std::string pid = sql("SELECT pg_advisory_lock(1); SELECT pg_backend_pid()");
  start_monitor();
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%waiting for a lock held by backend " + pid + "'", "t"));
  ok("eedbqrels -q B -v MORE");
  put("B", "b");
  EXPECT_EQ(state("B", "blocked_reason"), "no service is connected to it");
}

TEST_F(Operator, Eedbqstop_ReturnsOnlyOnceTheTransactionInFlightHasEnded) {
  sql("SELECT pg_advisory_lock(1)");
  put("A", "gate=1");
  start_monitor();
  ASSERT_TRUE(blocked());
  put("A", "behind");
  const auto stop = spawn("eedbqstop -q A");
  ASSERT_TRUE(blocked(2));
  sql("SELECT pg_advisory_unlock(1)");
  EXPECT_EQ(stop->wait().status, 0);
  put("B", "b");
  EXPECT_TRUE(becomes(effects_query, "gate=1,b"));
  EXPECT_EQ(state("A", "depth"), "1");
}

TEST_F(Operator, Skip_TakesOneUpToANumberOrAllAndOnlyWhileStopped) {
  put("A", "a b c d e");
  EXPECT_THAT(run("eedbqskip -q A"), Exits(1, "is not stopped"));
  EXPECT_EQ(ok("{ eedbqstop -q A; eedbqskip -q A; eedbqskip -q A -s num -n 3; } >/dev/null; tpmon browse -q A"),
            "d\ne\n");
  EXPECT_THAT(run("eedbqskip -q A -s num -n 99"), Exits(1, "message 99 is not on queue A"));
  ok("eedbqskip -d WORK -s all");
  EXPECT_EQ(sql("SELECT body FROM dbq_store.dead_letter ORDER BY arrival"), "a,b,c,d,e");
}

TEST_F(Operator, EachChangeIsRecordedOnce_WithWhoAndWhy) {
  ok("for i in 1 2; do eedbqstop -d USER --why \"it's late\"; eedbqinhibit -q OUT; done\n"
     "for i in 1 2; do eedbqstart -q OUT; eedbqinhibit -q OUT -s off --why done; done");
  EXPECT_EQ(sql("SELECT action, why FROM dbq.audit WHERE queue = 'OUT' AND who LIKE '%@%' AND role = 'app' AND "
                "action <> 'inhibit' ORDER BY id"),
            "apply: added|,stop|it's late,start|,allow|done");
  EXPECT_EQ(json("tpmon audit -q SMALL").back()["action"], "stop");
}

TEST_F(Operator, Drain_WaitsForOpenWritersAndForTheQueueToEmpty) {
  Session writer(database);
  writer("BEGIN; SELECT dbq.put('A', 'late')");
  EXPECT_THAT(run("tpmon drain -d WORK --wait 0"), Exits(75, "1 open transaction"));
  writer("COMMIT");
  EXPECT_THAT(run("tpmon drain -q A --wait 0"), Exits(75, "A holds 1 message (blocked: no monitor"));
  start_monitor();
  ok("tpmon drain -q A");
  EXPECT_EQ(effects(), "late");
}

TEST_F(Operator, Replay_KeepsIdKeyAndJobAndBypassesDedupAndExpiry) {
  ok("echo reject | tpmon put -q A --job j --key k --dedup d --expiry 1h");
  const std::string id = sql("SELECT id FROM dbq_store.message");
  ok("tpmon run --until-empty; tpmon dead replay --job j; tpmon run --until-empty");
  EXPECT_EQ(json("tpmon dead show --id " + id).at(0)["replays"], 1);
  EXPECT_EQ(ok("tpmon dead show --raw --id " + id), "reject");
  EXPECT_EQ(run("tpmon job wait j").status, 1);
  ok("printf good >body; tpmon dead replay --body body --id " + id);
  EXPECT_EQ(sql("SELECT id, key, job, record, expires_at IS NULL, body FROM dbq_store.message"),
            id + "|k|j|1|t|good");
  EXPECT_THAT(run("tpmon run --until-empty; tpmon job wait j"), Exits(0, "done"));
  write("body", "\xef\xbb\xbfgood");
  EXPECT_THAT(run("tpmon dead replay --body body --id " + id + " 2>&1").out, HasSubstr("byte-order mark"));
}

TEST_F(Operator, ReplayPutsWhatFits_AndItAndPurgeNeedAFilter) {
  put("SMALL", "a b");
  put("OUT", "c d");
  ok("eedbqstop -d USER; eedbqskip -d USER -s all; eedbqstart -d USER; echo x | tpmon put -q SMALL");
  EXPECT_THAT(run("tpmon dead replay"), Exits(2, "or give --all"));
  EXPECT_THAT(run("tpmon dead purge"), Exits(2, "or give --all"));
  EXPECT_THAT(run("tpmon dead replay --all"),
              Exits(75, "3 dead letters replayed, and 1 left: queue SMALL is full"));
  EXPECT_THAT(ok("tpmon dead list --summary"), testing::ContainsRegex("SMALL +skipped +1"));
  EXPECT_EQ(ok("tpmon dead purge -q SMALL; tpmon dead replay --reason skipped; tpmon get -q OUT"),
            "1 dead letter purged.\n0 dead letters replayed.\nc\nd\n");
  EXPECT_THAT(run("tpmon dead show --id 999999"), Exits(1, "there is no dead letter"));
}

TEST_F(Operator, CnctAndRels_MoveAQueueBetweenServicesWhileRunningAndOutlastAnApply) {
  define(
      "name: TEST\ngroups:\n  WORK:\n    queues: [A, C]\n    services:\n"
      "      - {name: one, module: libprobe.so, entry: probe, queues: [A]}\n"
      "      - {name: two, module: libprobe.so, entry: remove, max_queues: 1}\n");
  start_monitor();
  EXPECT_THAT(run("eedbqcnct -q A -v two"), Exits(1, "connected to service one"));
  EXPECT_THAT(run("eedbqrels -q A -v one; eedbqcnct -q A -v two"), Exits(1, "already has the 1 queues"));
  ok("eedbqrels -q C -v two; eedbqrels -q C -v two; eedbqcnct -q A -v two; eedbqcnct -q A -v two; tpmon apply");
  put("A", "x");
  EXPECT_TRUE(becomes(effects_query, "removed"));
}

TEST_F(Operator, OneMonitorWritesAndAnotherReads_AndChgrMovesTheRole) {
  write("other.yaml",
        "name: OTHER\ngroups:\n  WORK: {read_by: other, queues: {A: {capacity: 1}}, service: {module: libprobe.so, "
        "entry: remove}}\n"
        "  FEED: {queues: [F], service: {module: libprobe.so, entry: probe}}\n");
  start_monitor();
  start_monitor("--config other.yaml");
  put("F", "put=A");
  ASSERT_TRUE(becomes(effects_query, "put=A,sent"));
  EXPECT_EQ(state("A", "reader, capacity"), "TEST|");

  EXPECT_THAT(run("eedbqchgr -g OTHER -q A"), Exits(1, "TEST is running and reading queue A"));
  EXPECT_THAT(run("eedbqchgr -g OTHER -q B"), Exits(1, "OTHER has no service for queue B"));
  ok("eedbqstop -q A; eedbqchgr -g OTHER -q A; eedbqstart -q A; tpmon apply");
  put("A", "x");
  EXPECT_TRUE(becomes(effects_query, "put=A,sent,removed"));
}

TEST_F(Operator, AnAlias_IsRefusedAndNotPassedOver) {
  define_probe();
  ok("echo 'DEFINE QALIAS(OTHER) TARGET(A)' | tpmon runmqsc");
  for (const std::string command : {"eedbqstop", "eedbqstart", "eedbqinhibit", "eedbqskip"})
    EXPECT_THAT(run(command + " -q OTHER"), Exits(1, "OTHER is not a local queue"));
}

TEST_F(Operator, GroupsOfKindZero_NameTheirReaderAndCannotMove) {
  define_text(
      "dbqprcdef -f P -h far.invalid:10020\ndbqgrpdef -d BY_NAME -e FAR\ndbqgrpdef -d BY_ADDRESS -f P\n"
      "dbqdef -q E -d BY_NAME -n PG\ndbqdef -q F -d BY_ADDRESS -n PG\n");
  put("E", "x");
  ok("tpmon run --until-empty");
  EXPECT_THAT(ok("eedbqls"), AllOf(HasSubstr("no monitor named FAR is running"), HasSubstr("far.invalid:10020")));
  EXPECT_THAT(run("eedbqchgr -g TEST -q E -f"), Exits(1, "its group is -k 0"));
}

}  // namespace
}  // namespace tpmon::test
