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
  EXPECT_EQ(story("dedup IN ('a', 'f', 'g')"), "a|waiting|1,f|delayed|1");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT dedup, outcome FROM dbq.history ORDER BY 1"),
            "a|processed,b|rejected,c|rollback_limit,d|expired,e|processed,f|delayed");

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

}  // namespace
}  // namespace tpmon::test
