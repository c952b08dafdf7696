// tpmon move.

#include <fmt/core.h>

#include "tests/support/keyed_system.hpp"

namespace tpmon::test {
namespace {

class Move : public KeyedSystem {
 protected:
  // One group with the probe as its service.
  void define_as(const std::string& group, const std::string& settings) {
    define(
        fmt::format("groups:\n  {}: {{service: {{module: libprobe.so, entry: probe, max_attempts: 1}}, {}}}\n"
                    "  USER: {{access: user, queues: [OUT]}}",
                    group, settings));
  }
};

TEST_F(Move, EverythingOfARenamedQueue_GoesOnUnderItsNewName) {
  define_as("G", "queues: [A], history: 1d");
  sql("SELECT dbq.put('A', 'reject'), dbq.put('A', 'paid', dedup => 'old')");
  ok("tpmon run --until-empty; seq 3 | tpmon put -q A --job day --results; echo reply=r | tpmon put -q A "
     "--reply-to OUT;"
     "echo later | tpmon put -q A --delay 1d");
  EXPECT_THAT(run("tpmon move -q A --to OUT"), Exits(1, "queue A is not retired"));
  const std::string id = state("A", "head_id");
  define_as("G", "queues: [B], history: 1d");
  EXPECT_THAT(ok("eedbqls"), HasSubstr("tpmon move -q A --to QUEUE"));
  EXPECT_THAT(run("tpmon move -q A --to A"), Exits(1, "no longer in the definitions"));
  EXPECT_THAT(run("tpmon move -q A --to SYSTEM.ADMIN.COMMAND.QUEUE"), Exits(1, "cannot take them"));
  EXPECT_EQ(ok("eedbqinhibit -q B >/dev/null; tpmon move -q A --to B --why rename"),
            "Moved 4 messages, 1 delayed and 1 dead letter from A to B.\n");
  EXPECT_THAT(ok("eedbqinhibit -q B -s off; tpmon move -q A --to B"), HasSubstr("Moved 0 messages"));
  EXPECT_EQ(sql("SELECT queue, depth, delayed FROM dbq.queues WHERE \"group\" = 'G'"), "B|4|1");
  EXPECT_EQ(sql("SELECT dbq.put('B', 'paid', dedup => 'old') IS NULL"), "t");
  ok("tpmon run --until-empty; tpmon job wait day; touch mended; tpmon dead replay -q B; tpmon run --until-empty");
  EXPECT_EQ(effects(), "paid,1,2,3,reply=r,reject");
  EXPECT_EQ(ok("tpmon get -q OUT"), "r\n");
  EXPECT_EQ(sql("SELECT queue, outcome FROM dbq.history WHERE id = $1 ORDER BY at", {id}),
            "A|moved to B,B|processed");
  EXPECT_THAT(ok("tpmon audit -q A"), testing::ContainsRegex("move 4, with 1 delayed and 1 dead, to B +rename"));
}

TEST_F(Move, ARenamedGroup_KeepsItsKeysInOrderItsHoldsAndItsDedupIds) {
  define_as("OLD", "partitions: 2, ordering: key");
  sql("SELECT dbq.put_group('OLD', word, key => left(word, 1), dedup => word) FROM string_to_table('a1+rollback b1 "
      "a2 c1 d1 b2', ' ') word");
  ok("tpmon key hold -d OLD b; ! tpmon run --until-empty");
  sql("SELECT dbq.put_group('OLD', word, key => left(word, 1)) FROM string_to_table('c2 d2 c3', ' ') word");
  define_as("NEW", "partitions: 3, ordering: key");
  EXPECT_THAT(run("tpmon move -d OLD --to OUT"), Exits(1, "could not hold them"));
  start_monitor();
  ok("tpmon move -d OLD --to-group NEW");
  EXPECT_TRUE(becomes(by_key, "c1 c2 c3 d1 d2"));
  EXPECT_EQ(sql("SELECT key, held_by, messages FROM dbq.held_keys ORDER BY 1"), "a|rollback_limit|2,b|operator|2");
  EXPECT_EQ(sql("SELECT dbq.put_group('NEW', 'c1', key => 'c', dedup => 'c1') IS NULL"), "t");
  sql("SELECT dbq.put_group('NEW', 'b3', key => 'b')");
  ok("touch mended; tpmon key release -d NEW --all");
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 b2 b3 c1 c2 c3 d1 d2"));
}

TEST_F(Move, WhatWouldBreakAKeysOrderOrNotFit_MovesNothing) {
  define_as("G", "queues: [A]");
  put_keyed("a1 b1 c1");
  define_as("H", "queues: [B], capacity: 3");
  put_keyed("b2", "B");
  EXPECT_THAT(run("tpmon move -q A --to B"), Exits(1, "key b has a later message"));
  EXPECT_THAT(run("tpmon move -q A --to B --behind"), Exits(75, "Nothing was moved"));
  EXPECT_EQ(sql("SELECT depth FROM dbq.queues WHERE queue IN ('A', 'B') ORDER BY queue"), "3,1");
  define_as("H", "queues: [B]");
  EXPECT_EQ(ok("tpmon move -q A --to B --behind >/dev/null; tpmon browse -q B"), "b2\na1\nb1\nc1\n");
}

TEST_F(Move, ALongQueue_ArrivesWholeAndInOrder) {
  define_as("G", "queues: [A]");
  ok("seq 25000 | tpmon put -q A");
  define_as("G", "queues: [B]");
  ok("tpmon move -q A --to OUT; tpmon get -q OUT | cmp - <(seq 25000)");
  EXPECT_EQ(state("A", "depth"), "");
}

TEST_F(Move, ToOnePartition_IsRefusedForKeysThatBelongOnAnother_AndHoldsReachBoth) {
  define_as("OLD", "queues: [A], ordering: key");
  sql("SELECT dbq.put_group('OLD', key || 1, key => key) FROM string_to_table('a b c d', ' ') key");
  ok("tpmon key hold -q A c");
  define_as("NEW", "partitions: 2, ordering: key");
  EXPECT_THAT(run("tpmon move -q A --to NEW_1"), Exits(1, "--to-group NEW"));
  ok("tpmon get -q A; tpmon move -q A --to NEW_1");
  EXPECT_EQ(sql("SELECT queue, key FROM dbq.held_keys ORDER BY 1"), "NEW_1|c,NEW_2|c");
}

TEST_F(Move, ToAGroupOfOneQueue_KeepsTheIdsOfEachWayIn_AndACancelFreesThem) {
  define_as("OLD", "queues: [A]");
  ok("echo 1 | tpmon put -q A --dedup by-name; echo 2 | tpmon put -d OLD --dedup by-group --job day");
  define_as("NEW", "queues: [B]");
  ok("tpmon move -d OLD --to-group NEW");
  const std::string repeats =
      "SELECT dbq.put('B', '1', dedup => 'by-name') IS NULL, dbq.put_group('NEW', '2', dedup => 'by-group') IS "
      "NULL";
  EXPECT_EQ(sql(repeats), "t|t");
  ok("tpmon job cancel day");
  EXPECT_EQ(sql(repeats), "t|f");
}

TEST_F(Move, AJobGoesWithItsRecords_AndAHistoryStaysBehind) {
  define_as("OLD", "queues: [A], history: 1d");
  ok("echo paid | tpmon put -q A --dedup 17; tpmon run --until-empty; echo x | tpmon put -q A --job day --results");
  define_as("NEW", "queues: [B], history: 1d");
  ok("tpmon move -q A --to B; tpmon setmqaut -t queue -n B -p guest +dsp +browse");
  EXPECT_EQ(Session(Server::as("guest", database))("SELECT name, target FROM dbq.jobs"), "day|-q B");
  EXPECT_THAT(ok("tpmon find 17"), testing::AllOf(HasSubstr("processed"), Not(HasSubstr("gone"))));
}

TEST_F(Move, MessagesOnTheirWayToAResourceManager_AreNotLeftBehind) {
  const std::string far = Server::shared().new_database_with_schema();
  const auto define_far = [&](const std::string& queue) {
    define(
        fmt::format("resource_managers: [{{name: FAR, database: '{}'}}]\n"
                    "groups: {{G{}: {{access: user, resource_manager: FAR, queues: [{}]}}}}",
                    far, queue, queue));
  };
  define_far("A");
  sql("SELECT dbq.put('A', 'x', dedup => 'p')");
  define_far("B");
  EXPECT_THAT(run("tpmon move -q A --to B"), Exits(1, "on their way to FAR"));
  define_far("A");
  EXPECT_THAT(ok("tpmon run --until-empty; tpmon find p"), testing::ContainsRegex("forwarded .*FAR.*\n.*waiting"));
  EXPECT_THAT(run("tpmon stats --database '" + far + "'"), Exits(1, "in the queue manager's"));
  define_far("B");
  EXPECT_EQ(ok("tpmon move -q A --to B >/dev/null; tpmon get -q B"), "x\n");
}

TEST_F(Move, APartitionThatJoinsAPausedGroup_IsPausedToo) {
  define_as("G", "partitions: 2");
  ok("eedbqinhibit -d G; eedbqstop -d G");
  define_as("G", "partitions: 3");
  EXPECT_EQ(state("G_3", "reading, writing"), "stopped|inhibited");
  ok("eedbqinhibit -q G_1 -s off; eedbqstart -q G_2");
  define_as("G", "partitions: 4");
  EXPECT_EQ(state("G_4", "reading, writing"), "running|allowed");
}

}  // namespace
}  // namespace tpmon::test
