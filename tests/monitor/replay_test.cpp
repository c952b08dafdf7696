// Dead letters and delayed messages on their way back to a queue.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Replay : public System {
 protected:
  void partition(int queues) { define(fmt::format("groups: {{G: {{access: user, partitions: {}}}}}", queues)); }
  void kill_all(const std::string& target) {
    ok(fmt::format("eedbqstop {0}; eedbqskip {0} -s all; eedbqstart {0}", target));
  }
  // How many keys are on more than one queue, once each has been put again.
  std::string keys_apart() {
    return sql(
        "SELECT dbq.put_group('G', 'probe', key => key) FROM (SELECT key FROM dbq_store.message UNION"
        " SELECT key FROM dbq_store.delayed) k WHERE key IS NOT NULL;"
        "SELECT count(*) FROM (SELECT FROM (SELECT key, queue_id FROM dbq_store.message UNION SELECT key, queue_id "
        "FROM"
        " dbq_store.delayed) m WHERE key IS NOT NULL GROUP BY key HAVING count(*) > 1) apart");
  }
  std::string dead() { return sql("SELECT body FROM dbq_store.dead_letter ORDER BY arrival"); }
};

class Repartition : public Replay, public testing::WithParamInterface<int> {};

TEST_P(Repartition, EachLetterAndDelayedMessage_GoesWhereItsKeyNowDoes) {
  partition(4);
  sql("SELECT dbq.put_group('G', n::text, key => 'k' || n % 20), dbq.put_group('G', 'later', key => 'd' || n, "
      "delay => '1 day')"
      " FROM generate_series(1, 200) n");
  for (int i = 0; i < 4; ++i)
    sql("SELECT dbq.put_group('G', 'keyless'), dbq.put_group('G', 'keyless', delay => '1 day')");
  kill_all("-d G");
  partition(GetParam());
  EXPECT_THAT(ok("tpmon dead replay --all"), HasSubstr("204 dead letters replayed"));
  EXPECT_EQ(sql("SELECT count(*) FROM (SELECT id < lag(id) OVER (PARTITION BY key ORDER BY seq) AS passed"
                " FROM dbq_store.message WHERE key IS NOT NULL) m WHERE passed"),
            "0");
  EXPECT_EQ(keys_apart(), "0");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.queues"), std::to_string(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(To, Repartition, testing::Values(2, 7));

TEST_F(Replay, AKeyedLetterThatWasPutToOneQueue_ReturnsToThatQueue) {
  partition(2);
  sql("SELECT dbq.put('G_1', 'x', key => n::text) FROM generate_series(1, 20) n");
  kill_all("-d G");
  partition(3);
  ok("tpmon dead replay --all");
  EXPECT_EQ(state("G_1", "depth"), "20");
}

TEST_F(Replay, ACorrectedLetter_TakesItsNewKeysQueue) {
  partition(8);
  sql("SELECT dbq.put_group('G', 'typo', key => 'acount-1')");
  kill_all("-d G");
  EXPECT_THAT(run("tpmon dead replay --all --key k"), Exits(2, "needs --id"));
  ok("echo -n mended | tpmon dead replay --id 1 --key account-1 --body -");
  EXPECT_EQ(sql("SELECT body, key FROM dbq_store.message"), "mended|account-1");
  EXPECT_EQ(keys_apart(), "0");
}

TEST_F(Replay, MoreLettersThanTheQueueHolds_GoAsFarAsThereIsRoom) {
  define_probe();
  for (const char* words : {"1 2", "3 4", "5"}) {
    put("SMALL", words);
    kill_all("-q SMALL");
  }
  EXPECT_THAT(run("tpmon dead replay --all"),
              Exits(75, "2 dead letters replayed, and 3 left: queue SMALL is full"));
  EXPECT_THAT(run("tpmon dead replay --all"), Exits(75, "0 dead letters replayed, and 3 left"));
  EXPECT_EQ(ok("tpmon get -q SMALL; tpmon dead replay --all >&2 || tpmon get -q SMALL; tpmon dead replay --all >&2;"
               "tpmon get -q SMALL"),
            "1\n2\n3\n4\n5\n");
}

TEST_F(Replay, BesideItsService_AReplayWaitsForRoom_AndTakesEachLetterOnce) {
  const std::string group =
      "groups: {{G: {{queues: {{A: {{capacity: {}}}}}, service: {{module: libprobe.so, entry: probe, batch: "
      "50}}}}}}";
  define(fmt::format(fmt::runtime(group), "unlimited"));
  ok("{ echo reject; seq 1000; } | tpmon put -q A");
  kill_all("-q A");
  define(fmt::format(fmt::runtime(group), 100));
  start_monitor();
  EXPECT_THAT(ok("tpmon dead replay --all"), HasSubstr("1001 dead letters replayed"));
  ok("tpmon drain -q A");
  EXPECT_EQ(effects(), sql("SELECT generate_series(1, 1000)"));
  EXPECT_EQ(sql("SELECT body, replays FROM dbq_store.dead_letter"), "reject|1");
}

TEST_F(Replay, ALetterThatCanNeverGo_HoldsOnlyTheLaterOnesOfItsKey) {
  define("groups: {G: {access: user, queues: [GONE]}}");
  ok("echo 'DEFINE QLOCAL(Q)' | tpmon runmqsc");
  sql("SELECT dbq.put_many('Q', '{a1,too-long,a2,b1,also-too-long,none}'::text[], ARRAY['a', 'a', 'a', 'b', NULL, "
      "NULL]),"
      " dbq.put('GONE', 'lost')");
  kill_all("-q Q");
  kill_all("-q GONE");
  define("groups: {H: {access: user, queues: [OTHER]}}");
  ok("echo 'ALTER QLOCAL(Q) MAXMSGL(4)' | tpmon runmqsc");
  EXPECT_THAT(run("tpmon dead replay --all"), Exits(1, "3 dead letters replayed, and 4 left"));
  EXPECT_EQ(ok("tpmon get -q Q"), "a1\nb1\nnone\n");
  EXPECT_EQ(dead(), "too-long,a2,also-too-long,lost");
  EXPECT_THAT(run("tpmon dead replay -q Q"), Exits(1, "too long for queue Q"));
}

TEST_F(Replay, AGroupsLetters_AreChosenByItsName) {
  define("groups: {G: {access: user, queues: [A, B]}, H: {access: user, queues: [C]}}");
  for (const char* queue : {"A", "B", "C"}) put(queue, queue);
  kill_all("-d G");
  kill_all("-d H");
  EXPECT_EQ(ok("tpmon dead show -d G --raw"), "AB");
  EXPECT_THAT(ok("tpmon dead replay -d G"), HasSubstr("2 dead letters replayed"));
  EXPECT_EQ(dead(), "C");
}

}  // namespace
}  // namespace tpmon::test
