// Keys that are held, and what an operator sees and does.

#include <nlohmann/json.hpp>

#include "tests/support/keyed_system.hpp"

namespace tpmon::test {
namespace {

using testing::AllOf;

class HeldKeys : public KeyedSystem {
 protected:
  // Key a is held behind its first message, and the rest have run.
  void hold_by_failure(const std::string& group = "") {
    define_keyed("max_attempts: 2, batch: 4", group);
    put_keyed("a1+rollback b1 a2 b2");
    start_monitor();
    ASSERT_TRUE(becomes(held, "a|rollback_limit|2|1"));
    ASSERT_TRUE(becomes(by_key, "b1 b2"));
    ASSERT_TRUE(parked_become(2));
  }
};

TEST_F(HeldKeys, AreShownWithTheirCauseAndRemedy_AndGoOnInOrderWhenReleased) {
  hold_by_failure();
  for (const char* command :
       {"tpmon key list", "eedbqls", "tpmon top --interval 100ms", "tpmon key show -d WORK a"}) {
    EXPECT_THAT(ok(command),
                AllOf(HasSubstr("message 1 rolled back 2 times: no luck"), HasSubstr("tpmon key release -q A a")))
        << command;
  }
  EXPECT_EQ(nlohmann::json::parse(ok("eedbqls -q A --json"))[0]["held"][0]["messages"], 2);
  EXPECT_EQ(ok("tpmon key show -q A a --raw"), "a1+rollback");
  EXPECT_EQ(ok("touch mended; tpmon key release -d WORK a --why mended"), "A: key a is released\n");
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 b2"));
  EXPECT_EQ(ok("tpmon key release -q A a; tpmon key list"), "A: key a was not held\nNo key is held.\n");
  EXPECT_EQ(sql("SELECT action FROM dbq.audit WHERE action LIKE '%key a' ORDER BY id"), "hold key a,release key a");
}

TEST_F(HeldKeys, AReleaseWithNothingMended_GetsItsAttemptsAgain) {
  hold_by_failure();
  ok("tpmon key release -q A a");
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq.audit WHERE action = 'hold key a'", "2"));
  EXPECT_EQ(sql("SELECT rollbacks FROM dbq.held_keys"), "2");
}

TEST_F(HeldKeys, ASkip_MakesADeadLetterOfTheHeadAlone) {
  hold_by_failure();
  EXPECT_THAT(run("tpmon key skip -q A a -n 3"), Exits(1, "the head of key a is message 1"));
  EXPECT_THAT(ok("tpmon key skip -q A a -n 1"), HasSubstr("message 1 is now a dead letter"));
  EXPECT_TRUE(becomes(by_key, "a2 b1 b2"));
  EXPECT_THAT(run("tpmon key skip -q A a"), Exits(1, "key a is not held"));
  EXPECT_EQ(sql("SELECT body, reason, error FROM dbq.dead_letters"), "a1+rollback|skipped|no luck");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(HeldKeys, ACorrectedHead_RunsInItsOwnPlace) {
  hold_by_failure();
  EXPECT_THAT(run("head -c 9M /dev/zero >big; tpmon key release -q A a --body big"), Exits(1, "8 MiB"));
  ok("printf a0 >body; tpmon key release -q A a --body body");
  EXPECT_TRUE(becomes(by_key, "a0 a2 b1 b2"));
}

TEST_F(HeldKeys, TheirMessages_StayPendingEverywhere) {
  define(
      "groups: {G: {queues: {A: {capacity: 4}}, ordering: key, history: 1d, service: {module: libprobe.so, entry: "
      "probe}}}");
  write("file", "a1+freeze\nb1\na2\na3\n");
  ok("tpmon put -q A --key-bytes 1-1 --job day file");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "A holds 3 messages (1 of its keys held"));
  put_keyed("c1");
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(state("A", "depth, head_seq, last_seq, held_keys"), "4|1|5|1");
    EXPECT_EQ(ok("tpmon browse -q A"), "a1+freeze\na2\na3\nc1\n");
    sql("SELECT dbq_store.take_census(id) FROM dbq_store.find_queue('A')");
  }
  EXPECT_THAT(sql.error_of("SELECT dbq.put('A', 'x')"), HasSubstr("TP002"));
  EXPECT_EQ(sql("SELECT state, pending, processed FROM dbq.jobs"), "pending|3|1");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.history WHERE outcome = 'waiting'"), "4");
  EXPECT_THAT(run("tpmon drain -q A --wait 0"), Exits(75, "A holds 4 messages"));
  ok("eedbqstop -q A; eedbqskip -q A -s all");
  EXPECT_EQ(ok("tpmon dead show --raw"), "a1+freezea2a3c1");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(HeldKeys, AnOperatorsHold_WaitsForTheKeysTransaction_AndHoldsUpNoOtherMeanwhile) {
  define_keyed();
  auto gate = close_gate();
  put_keyed("a1+gate=1 a2");
  start_monitor();
  ASSERT_TRUE(blocked());
  const auto hold = spawn("tpmon key hold -d WORK a --why fraud");
  ASSERT_TRUE(becomes(held, "a|operator|2|1"));
  put_keyed("b1");
  ASSERT_TRUE(becomes(by_key, "b1"));
  EXPECT_TRUE(hold->running());
  gate.reset();
  EXPECT_THAT(hold->wait(), Exits(0, "key a is held"));
  ASSERT_TRUE(parked_become(1));
  EXPECT_EQ(sql(by_key), "a1 b1");
}

TEST_F(HeldKeys, AnOperatorsHold_AlsoWaitsForWhatItsServiceChains) {
  define_keyed();
  auto gate = close_gate();
  Session second_gate(database);
  second_gate("SELECT pg_advisory_lock(2)");
  put_keyed("a1+gate=1+commit+gate=2+note=a9 a2");
  start_monitor();
  ASSERT_TRUE(blocked());
  const auto hold = spawn("tpmon key hold -q A a && psql -XAtc 'SELECT count(*) FROM effect' $TPMON_DATABASE");
  ASSERT_TRUE(becomes(held, "a|operator|2|1"));
  gate.reset();
  ASSERT_TRUE(becomes(by_key, "a1"));
  put_keyed("b1");
  ASSERT_TRUE(becomes(by_key, "a1 b1"));
  second_gate("SELECT pg_advisory_unlock(2)");
  EXPECT_EQ(hold->wait().out, "A: key a is held\n3\n");
}

TEST_F(HeldKeys, AServiceWhoseTransactionHadFailed_CannotChainAnotherPastAHold) {
  define_keyed();
  put_keyed("a1+lend=SELECT(1/0)+hold+keep+note=a9");
  start_monitor();
  ASSERT_TRUE(becomes(
      "SELECT count(*) FROM pg_stat_activity WHERE state LIKE '%aborted%' AND datname = current_database()", "1"));
  ok("tpmon key hold -q A a; touch released");
  ASSERT_TRUE(parked_become(1));
  EXPECT_EQ(effects(), "");
}

TEST_F(HeldKeys, AFailureDuringAnOperatorsHold_IsNotChargedAfterTheRelease) {
  define_keyed();
  auto gate = close_gate();
  put_keyed("a1+gate=1+reject b1+gate=1+freeze");
  start_monitor();
  ASSERT_TRUE(blocked(2));
  const auto hold = spawn("tpmon key hold -q A a & tpmon key hold -q A b; wait");
  ASSERT_TRUE(becomes(held, "a|operator|1|1,b|operator|1|2"));
  gate.reset();
  ASSERT_EQ(hold->wait().status, 0);
  ASSERT_TRUE(parked_become(2));
  ok("printf a0 >body; tpmon key release -q A a --body body; touch mended; tpmon key release -q A b");
  EXPECT_TRUE(becomes(by_key, "a0 b1"));
}

TEST_F(HeldKeys, TooManyFailures_StopTheQueue_AndAnOperatorsHoldsDoNotCount) {
  define_keyed("max_attempts: 1", "max_held_keys: 2");
  ok("for key in x y z; do tpmon key hold -q A $key; done");
  put_keyed("x1 y1 z1 a1+rollback b1+freeze d1");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "depth, held_keys, reading", "5|5|running"));
  put_keyed("c1+rollback");
  ASSERT_TRUE(state_becomes("A", "reading", "stopped"));
  EXPECT_THAT(ok("eedbqls"), AllOf(HasSubstr("max_held_keys is 2"), HasSubstr("tpmon key release -q A --failed")));
  ok("touch mended; tpmon key release -q A --failed; eedbqstart -q A");
  EXPECT_TRUE(becomes(by_key, "a1 b1 c1 d1"));
  ok("tpmon key release -d WORK --all");
  EXPECT_TRUE(becomes(by_key, "a1 b1 c1 d1 x1 y1 z1"));
}

TEST_F(HeldKeys, TheOtherActionsAtTheLimit_StillApply) {
  define_keyed("max_attempts: 1", "on_rollback_limit: dead_letter");
  put_keyed("a1+rollback a2");
  ok("tpmon run --until-empty");
  define_keyed("max_attempts: 1", "on_rollback_limit: stop");
  put_keyed("a3+rollback a4");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "stopped: message 3 rolled back"));
  ok("touch mended; eedbqstart -q A; tpmon run --until-empty");
  EXPECT_EQ(sql(by_key), "a2 a3 a4");
}

TEST_F(HeldKeys, WithoutOrderingByKey_AServicesHoldStopsTheQueue_AndAnOperatorsIsRefused) {
  define_probe();
  put_keyed("a1+freeze b1");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "stopped: the service held message 1: it is frozen"));
  EXPECT_THAT(run("tpmon key hold -q A a"), Exits(1, "ordering: key"));
}

TEST_F(HeldKeys, AChangeToOrderingByQueue_StopsTheQueueAndLetsNoneThrough) {
  hold_by_failure();
  write("mended", "");
  define_probe();
  EXPECT_EQ(state("A", "reading, depth, held_keys"), "stopped|2|0");
  ok("eedbqstart -q A");
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 b2"));
  EXPECT_THAT(ok("tpmon audit"), HasSubstr("end the hold of key a"));
  define_keyed();
  EXPECT_EQ(sql(held), "");
}

TEST_F(HeldKeys, AChangeOfOrderingThatIsTakenBack_EndsNoHold) {
  define_keyed();
  ok("tpmon key hold -q A a; sed -i 's/ordering: key/ordering: queue/' tpmon.yaml");
  put_keyed("a1 b1");
  for (const char* command : {"tpmon apply --dry-run", "tpmon apply"})
    EXPECT_THAT(ok(command), HasSubstr("it is stopped, since 1 of its keys are held"));
  define_keyed();
  EXPECT_EQ(run("eedbqstart -q A; tpmon run --until-empty").status, 1);
  EXPECT_EQ(effects(), "b1");
}

TEST_F(HeldKeys, AnOperatorsHoldOfAFailedKey_OutlastsTheReleaseOfTheFailedOnes) {
  hold_by_failure();
  EXPECT_EQ(ok("touch mended; tpmon key hold -q A a --why court; tpmon key release -q A --failed"),
            "A: key a is held\nA: no key was held\n");
  EXPECT_EQ(sql(held), "a|operator|2|1");
  EXPECT_THAT(sql("SELECT cause FROM dbq.held_keys"), HasSubstr("court; before that, message 1 rolled back"));
  EXPECT_THAT(run("tpmon key hold -q A ''"), Exits(2, "the key is empty"));
}

TEST_F(HeldKeys, AHoldOnOneQueueOfAGroup_AlsoStopsPutsToTheGroup) {
  define("groups: {G: {partitions: 3, ordering: key, service: {module: libprobe.so, entry: probe}}}");
  ok("for key in a b c d e f; do tpmon key hold -q G_1 $key; done");
  put_keyed("a1 b1 c1 d1 e1 f1", "G_1");
  sql("SELECT dbq.put_group('G', key || 2, key => key) FROM unnest('{a,b,c,d,e,f,g}'::text[]) key");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_EQ(effects(), "g2");
}

TEST_F(HeldKeys, OnceTheFailedMessageHasGone_TheRemedySkipsNoOther) {
  hold_by_failure();
  const std::string remedy = sql("SELECT remedy FROM dbq.held_keys");
  sql("UPDATE dbq_store.message SET expires_at = now() WHERE seq = 1");
  ASSERT_TRUE(becomes("SELECT head_seq, remedy FROM dbq.held_keys", "3|tpmon key release -q A a"));
  EXPECT_THAT(sql("SELECT cause FROM dbq.held_keys"), HasSubstr("message 1 has since left the queue"));
  EXPECT_THAT(run(remedy.substr(remedy.find("tpmon key skip"))), Exits(1, "is message 3, not 1"));
}

TEST_F(HeldKeys, OutlastAReleasedService_WhoseParkedMessagesCanThenBeTaken) {
  hold_by_failure();
  ok("eedbqrels -q A -v WORK");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('A')"), "a1+rollback");
  ok("eedbqcnct -q A -v WORK");
  ASSERT_TRUE(parked_become(1));
  EXPECT_EQ(sql(held), "a|rollback_limit|1|3");
}

TEST_F(HeldKeys, FollowTheirKeys_WhenAGroupGetsMoreQueues) {
  const auto partition = [&](int queues) {
    write("tpmon.yaml",
          fmt::format(
              "groups: {{G: {{partitions: {}, ordering: key, service: {{module: libprobe.so, entry: probe}}}}}}",
              queues));
    return run("tpmon apply");
  };
  partition(2);
  ok("for key in a b c d e f; do tpmon key hold -d G $key; done");
  EXPECT_EQ(partition(5).status, 0);
  sql("SELECT dbq.put_group('G', key || 1, key => key) FROM unnest('{a,b,c,d,e,f,g}'::text[]) key");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_EQ(effects(), "g1");
  EXPECT_THAT(partition(2), Exits(1, "while it holds keyed messages"));
  partition(5);
  ok("for key in a b c d e f; do tpmon key release -d G $key; done; tpmon run --until-empty");
  EXPECT_EQ(sql(held), "");

  ok("for key in a b c d e f; do tpmon key hold -d G $key; done");
  EXPECT_EQ(partition(1).status, 0);
  EXPECT_EQ(sql("SELECT queue, count(*) FROM dbq.held_keys GROUP BY 1"), "G_1|6");
  EXPECT_EQ(partition(5).status, 0);
  put_keyed("a2 b2 c2 d2 e2 f2 g2", "G_1");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_EQ(sql("SELECT body FROM effect WHERE body LIKE '_2'"), "g2");
}

TEST_F(HeldKeys, AKeyThatWaits_IsListedWithTheReasonOfItsRetry_AndCanBeReleased) {
  define_keyed();
  put_keyed("z1+freeze a1+retry=3600000 a2");
  start_monitor();
  ASSERT_TRUE(parked_become(3));
  for (const char* command : {"tpmon key list --waiting", "eedbqls", "tpmon top --interval 100ms"})
    EXPECT_THAT(ok(command), HasSubstr("not today")) << command;
  EXPECT_EQ(ok("touch mended; tpmon key release -q A a"), "A: key a is released\n");
  EXPECT_TRUE(becomes(by_key, "a1 a2"));
}

TEST_F(HeldKeys, AKeyOfAnyText_HasARemedyThatAShellCanRun) {
  define_keyed();
  for (const char* key : {"-x", "it's $(touch run) \"a\" b\\", "口座", ""})
    sql("SELECT dbq.put('A', 'freeze', key => $1::text)", {key});
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  for (const auto& key : nlohmann::json::parse(ok("tpmon key list --json"))) {
    const std::string remedy = key["remedy"];
    ok(remedy.substr(remedy.find("tpmon key skip")));
  }
  EXPECT_EQ(state("A", "depth, held_keys"), "0|0");
  EXPECT_FALSE(std::filesystem::exists(directory / "run"));
}

TEST_F(HeldKeys, TheView_IsForTheRolesThatAreGrantedIt) {
  hold_by_failure();
  Session guest(Server::as("guest", database));
  EXPECT_THAT(guest.error_of(held), HasSubstr("42501"));
  sql("GRANT SELECT ON dbq.held_keys TO guest");
  EXPECT_EQ(guest("SELECT key, messages, remedy <> '' FROM dbq.held_keys"), "a|2|t");
}

TEST_F(HeldKeys, ComeBackFromADump_WithTheirMessagesAndDepth) {
  hold_by_failure();
  put_keyed("a3");
  ok("tpmon key skip -q A a; tpmon drain -q A");
  put_keyed("c1+freeze c2");
  ASSERT_TRUE(parked_become(2));
  const std::string copy = Server::shared().new_database();
  ok("pg_dump --no-publications --no-owner $TPMON_DATABASE | psql -Xq -v ON_ERROR_STOP=1 '" + copy + "'");
  Session restored(copy);
  EXPECT_EQ(restored(held), "c|service|2|6");
  ok("export TPMON_DATABASE='" + copy + "'; touch mended; tpmon key release -q A c; tpmon run --until-empty");
  EXPECT_EQ(restored(by_key), "a2 a3 b1 b2 c1 c2");
  EXPECT_EQ(restored("SELECT sum(depth) FROM dbq.queues"), "0");
}

TEST_F(HeldKeys, AreFoundAtTheirQueuesHome) {
  const std::string far_database = Server::shared().new_database_with_schema();
  Session far(far_database);
  far("CREATE TABLE effect (n bigserial, queue text, body text)");
  define(
      fmt::format("resource_managers: [{{name: FAR, database: '{}'}}]\ngroups: {{G: {{resource_manager: FAR,"
                  " queues: [A], ordering: key, service: {{module: libprobe.so, entry: probe}}}}}}",
                  far_database));
  ok("tpmon key hold -d G a");
  put_keyed("a1 b1 a2");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_THAT(ok("eedbqls"), HasSubstr("key a: 2 messages held"));
  ok("tpmon key skip -d G a; tpmon run --until-empty");
  EXPECT_EQ(far(by_key), "a2 b1");
}

}  // namespace
}  // namespace tpmon::test
