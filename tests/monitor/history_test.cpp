// What became of each message.

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class History : public System {
 protected:
  std::string story(const std::string& where = "true") {
    return sql("SELECT dedup, outcome, attempt FROM dbq.history WHERE " + where + " ORDER BY at, id");
  }
};

TEST_F(History, EachWayOffAServedQueue_IsRecordedOnceWithItsCommit) {
  define_probe("batch: 8", "history: 400d, on_rollback_limit: dead_letter", "rules: {rollback_retry_count: 1}");
  sql("SELECT dbq.put('A', 'ok', dedup => 'a'), dbq.put('A', 'reject', dedup => 'b'), dbq.put('A', 'rollback', "
      "dedup => 'c'),"
      " dbq.put('A', 'stale', dedup => 'd', expiry => '1 us'), dbq.put('A', 'ok', dedup => 'e'),"
      " dbq.put('A', 'later', dedup => 'f', delay => '1 day'), dbq.put('B', 'unkept', dedup => 'g')");
  EXPECT_EQ(story("dedup IN ('a', 'f', 'g')"), "a|waiting|0,f|delayed|0");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT dedup, outcome, attempt FROM dbq.history ORDER BY 1"),
            "a|processed|1,b|rejected|1,c|rollback_limit|2,d|expired|0,e|processed|1,f|delayed|0");

  ok("touch mended; tpmon dead replay --reason rejected --why 'account opened'; tpmon dead purge --all; tpmon run "
     "--until-empty");
  EXPECT_EQ(sql("SELECT outcome FROM dbq.history WHERE dedup = 'b' ORDER BY at"), "rejected,replayed,processed");
  EXPECT_THAT(ok("tpmon history --dedup b"),
              testing::ContainsRegex("rejected .*\n.*replayed .*account opened\n.*processed"));
  put("A", "skipped cleared");
  ok("eedbqstop -q A; eedbqskip -q A; echo 'CLEAR QLOCAL(A)' | tpmon runmqsc");
  EXPECT_EQ(sql("SELECT dedup, outcome FROM dbq.history WHERE outcome IN ('skipped', 'purged') ORDER BY at"),
            "c|purged,|skipped,f|purged,|purged");
}

TEST_F(History, AttemptsAreCountedAcrossStartsAndReplays_AndASuccessHasNoError) {
  define_probe("max_attempts: 2", "history: 1d");
  sql("SELECT dbq.put('A', 'rollback', dedup => 'a'), dbq.put('A', 'segv', dedup => 'b')");
  for (int round = 0; round < 2; ++round) ok("eedbqstart -q A; ! tpmon run --until-empty");
  ok("eedbqskip -q A; eedbqstart -q A; tpmon run --until-empty || touch mended; eedbqstart -q A; tpmon dead replay "
     "--all");
  ok("tpmon run --until-empty");
  EXPECT_EQ(story("dedup = 'a'"), "a|skipped|4,a|replayed|4,a|processed|5");
  EXPECT_EQ(story("dedup = 'b'"), "b|processed|2");
  EXPECT_EQ(sql("SELECT outcome, error FROM dbq.history WHERE error IS NOT NULL"), "skipped|no luck");
  EXPECT_EQ(runs(), "rollback,rollback,rollback,rollback,segv,segv,rollback");
}

TEST_F(History, AnUndeliverableReply_AndALetterThatLeavesADeadq_AreRecorded) {
  define(
      "groups:\n  G: {queues: [A], service: {module: libprobe.so, entry: probe}}\n"
      "  U: {access: user, history: 1d, queues: {FULL: {capacity: 1}, DLQ: {}}}");
  ok("printf 'ALTER QMGR DEADQ(DLQ)\\nDEFINE SUB(S) TOPICSTR(T) DEST(FULL)' | tpmon runmqsc");
  sql("SELECT dbq.put('FULL', 'x'), dbq.put('A', 'reply=r', reply_to => 'FULL'), dbq.publish('T', 'y')");
  ok("tpmon run --until-empty; tpmon dead purge --reason undeliverable");
  EXPECT_EQ(sql("SELECT queue, outcome FROM dbq.history ORDER BY at"),
            "FULL|undeliverable_reply,DLQ|undeliverable,FULL|purged,FULL|waiting");
}

TEST_F(History, AGetIsRecorded_UnlessItRollsBack) {
  define("groups: {G: {access: user, queues: [Q], history: 1h}}");
  ok("seq 3 | tpmon put -q Q --job day --key k");
  sql("BEGIN; SELECT dbq.get('Q', 3); ROLLBACK; SELECT dbq.get('Q', 2)");
  EXPECT_EQ(
      sql("SELECT job, record, key, sender = session_user, outcome, at > put_at FROM dbq.history ORDER BY id"),
      "day|1|k|t|taken|t,day|2|k|t|taken|t,day|3|k|t|waiting|");
  const std::string latest = ok("tpmon history --job day --key k -n 2");
  EXPECT_THAT(latest, testing::ContainsRegex("ERROR\n2 .*taken.*\n3 .*waiting.*\nThese are the latest 2"));
  EXPECT_EQ(ok("tpmon history --key \"it's\" --json"), "[]\n");
}

TEST_F(History, ItIsOffByDefault_FollowsApply_AndIsForgottenInTime) {
  define_probe();
  start_monitor();
  put("A", "unkept");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_THAT(run("tpmon history --id 1"), Exits(1, "no group keeps a history"));
  EXPECT_THAT(run("tpmon history"), Exits(2, "needs --id"));
  define_probe("", "history: 1h");
  put("A", "kept forgotten");
  ASSERT_TRUE(becomes("SELECT id, forget_at - at FROM dbq_store.history ORDER BY 1", "2|01:00:00,3|01:00:00"));
  sql("UPDATE dbq_store.history SET forget_at = now() WHERE id = 3");
  EXPECT_TRUE(becomes("SELECT id FROM dbq.history", "2"));
}

TEST_F(History, ACorrection_KeepsTheOriginal_EvenWhereNoHistoryIsKept) {
  define_probe("max_attempts: 1", "ordering: key", "audit: 30d");
  sql("SELECT dbq.put('A', 'reject', dedup => 'dead'), dbq.put('A', 'rollback', key => 'k', dedup => 'held')");
  ok("! tpmon run --until-empty; printf mended >body; tpmon key release -q A k --body body --why typo;"
     "tpmon dead replay --body body --id "
     "$(tpmon dead list | awk 'NR == 2 {print $1}'); tpmon run --until-empty");
  EXPECT_EQ(effects(), "mended,mended");
  EXPECT_EQ(sql("SELECT dedup, outcome, convert_from(body, 'UTF8') FROM dbq.history ORDER BY 1"),
            "dead|corrected|reject,held|corrected|rollback");
  EXPECT_THAT(ok("tpmon history --dedup held"), testing::ContainsRegex("corrected .*: typo +rollback"));
  sql("UPDATE dbq_store.original SET at = at - interval '31 d' WHERE dedup = 'dead'");
  start_monitor();
  EXPECT_TRUE(becomes("SELECT dedup FROM dbq.history", "held"));
}

TEST_F(History, BodiesAreNotKeptUnlessAskedFor_NorLongerThanTheirEntries) {
  define_probe("", "history: 1d");
  put("A", "reply=r");
  EXPECT_EQ(sql("SELECT body FROM dbq.history"), "");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(body), (SELECT count(*) FROM dbq_store.kept_reply) FROM dbq_store.history"), "0|0");
  EXPECT_THAT(run("sed -i 's/history: 1d/&, history_bodies: 2d/' tpmon.yaml; tpmon check"),
              Exits(2, "history_bodies cannot be longer than history"));
}

}  // namespace
}  // namespace tpmon::test
