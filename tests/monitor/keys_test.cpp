// A queue that is ordered by key: what runs, and what waits.

#include <csignal>

#include "tests/support/keyed_system.hpp"

namespace tpmon::test {
namespace {

using Keys = KeyedSystem;

TEST_F(Keys, RunSideBySide_UpToMaxTransactions_AndEachOnlyOnce) {
  define_keyed("max_transactions: 6");
  auto gate = close_gate();
  put_keyed("a1+gate=1 a2 b1+gate=1 c1+gate=1 d1+gate=1 e1+gate=1 f1+gate=1 g1+gate=1 b2");
  start_monitor();
  ASSERT_TRUE(blocked(6));
  EXPECT_THAT(runs(), testing::AllOf(Not(HasSubstr("2")), Not(HasSubstr("g1"))));
  gate.reset();
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 b2 c1 d1 e1 f1 g1"));
}

TEST_F(Keys, ABatch_SpansKeys) {
  define_keyed("batch: 10, max_transactions: 1");
  put_keyed("a1 b1 a2 c1");
  ok("tpmon run --until-empty");
  EXPECT_EQ(transactions(), "a1 b1 a2 c1");
}

class KeysThatWait : public Keys, public testing::WithParamInterface<const char*> {};

TEST_P(KeysThatWait, DelayOnlyTheirOwnMessages) {
  define_keyed("batch: 8, max_attempts: 1000");
  put("SMALL", "x y");
  put_keyed(fmt::format("b1 a1+{} a2 b2 c1", GetParam()));
  start_monitor();
  ASSERT_TRUE(becomes(by_key, "b1 b2 c1"));
  put_keyed("a3 c2");
  ASSERT_TRUE(becomes(by_key, "b1 b2 c1 c2"));
  EXPECT_TRUE(state_becomes("A", "depth, reading, blocked_reason, held_keys", "3|running||0"));
  EXPECT_TRUE(
      eventually([&] { return ok("tpmon key list --waiting").find("\nA      a    3") != std::string::npos; }));
  write("mended", "");
  EXPECT_TRUE(becomes(by_key, "a1 a2 a3 b1 b2 c1 c2"));
  EXPECT_EQ(state("A", "depth"), "0");
}

INSTANTIATE_TEST_SUITE_P(For, KeysThatWait, testing::Values("rollback", "retry=20", "put=SMALL"));

TEST_F(Keys, AMessageWithNoKey_WaitsForNothing_AndNothingWaitsForIt) {
  define_keyed("max_attempts: 1, max_transactions: 1");
  put("A", "rollback x1");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "1 of its keys held"));
  EXPECT_EQ(effects(), "x1");
  ok("touch mended; eval \"$(tpmon key list | grep -o \"tpmon key release[^,]*\")\"; tpmon run --until-empty");
  EXPECT_EQ(effects(), "x1,rollback");
}

TEST_F(Keys, AHotSlowKey_IsParkedOutOfTheOthersWay_AndKeepsItsOrder) {
  define_keyed("batch: 500");
  auto gate = close_gate();
  put_keyed("h+gate=1");
  start_monitor();
  ASSERT_TRUE(blocked());
  sql("SELECT dbq.put_many('A', array_agg(n::text), array_agg('h'::text)) FROM generate_series(1, 40000) n");
  put_keyed("z1");
  ASSERT_TRUE(becomes(effects_query, "z1"));
  EXPECT_EQ(state("A", "depth, blocked_reason"), "40001|");
  gate.reset();
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(sql("SELECT count(*), count(*) FILTER (WHERE body::int <> place) FROM"
                " (SELECT body, row_number() OVER (ORDER BY n) AS place FROM effect WHERE body ~ '^[0-9]+$') e"),
            "40000|0");
}

TEST_F(Keys, ACommitThatArrivesLate_IsServedThoughItsKeyHasDrainedPastIt) {
  define_keyed();
  ok("tpmon key hold -q A a");
  start_monitor();
  Session late(database);
  late("BEGIN; SELECT dbq.put('A', 'a0', key => 'a')");
  put_keyed("a1 a2+retry=20 a3");
  ASSERT_TRUE(parked_become(3));
  ok("tpmon key release -q A a");
  ASSERT_TRUE(becomes(by_key, "a1"));
  late("COMMIT");
  write("mended", "");
  EXPECT_TRUE(becomes("SELECT string_agg(left(body, 2), ' ' ORDER BY body) FROM effect", "a0 a1 a2 a3"));
}

TEST_F(Keys, AWaitingHeadThatExpires_LetsItsKeyGoOn_AndAParkedMessageExpiresToo) {
  define_keyed("", "history: 1d");
  ok("tpmon key hold -q A b");
  start_monitor();
  sql("SELECT dbq.put('A', 'a1+retry=3600000', key => 'a', expiry => '2 s'), dbq.put('A', 'b1', key => 'b', expiry "
      "=> '2 s')");
  put_keyed("a2");
  EXPECT_TRUE(becomes("SELECT key, outcome FROM dbq.history ORDER BY seq", "a|expired,b|expired,a|processed"));
  EXPECT_EQ(sql(held), "b|operator|0|");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(Keys, AMissingFunction_BlocksTheQueue_AndChargesNoKey) {
  sql("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES ($1)'");
  define("groups: {G: {queues: [A], ordering: key, service: {sql: f}}}");
  start_monitor();
  sql("ALTER FUNCTION f RENAME TO g");
  put_keyed("a1 b1 c1 d1 e1 f1 g1 a2");
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%function%', held_keys, rollbacks", "t|0|0"));
  sql("ALTER FUNCTION g RENAME TO f");
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 c1 d1 e1 f1 g1"));
}

TEST_F(Keys, ManyKeysBehindAFullQueue_LetARunEnd_AndAllGoOnOnceItHasRoom) {
  define_keyed();
  put("SMALL", "x y");
  sql("SELECT dbq.put('A', 'put=SMALL', key => n::text) FROM generate_series(1, 600) n");
  put_keyed("z1");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "A holds 600 messages"));
  EXPECT_EQ(effects(), "z1");
  ok("touch mended; tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*) FROM effect"), "601");
}

TEST_F(Keys, BatchesThatDeadlockOnASharedRow_AllCommit) {
  sql("CREATE TABLE total AS SELECT generate_series(0, 3) AS id, 0 AS sum;"
      "CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'UPDATE total SET sum = sum + 1 WHERE id = "
      "abs(hashtext($1)) % 4'");
  define("groups: {G: {queues: [A], ordering: key, service: {sql: f, batch: 50, max_attempts: 1}}}");
  sql("SELECT dbq.put_many('A', array_agg(n::text), array_agg(n::text)) FROM generate_series(1, 5000) n");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT sum(sum) FROM total"), "5000");
}

class KeysUnderIsolation : public Keys, public testing::WithParamInterface<const char*> {};

TEST_P(KeysUnderIsolation, AreServedHeldAndAnswered_ForAServiceWithARole) {
  Session(Server::as("tpmon", database))("GRANT guest TO app");
  sql("GRANT ALL ON effect, effect_n_seq TO guest;"
      "CREATE FUNCTION f(batch dbq.message[]) RETURNS text[] LANGUAGE plpgsql AS $$ BEGIN"
      "  PERFORM dbq.hold('not yet') FROM unnest(batch) WHERE key = 'a' AND NOT EXISTS (SELECT FROM effect WHERE "
      "body = 'go');"
      "  INSERT INTO effect (body) SELECT convert_from(body, 'UTF8') FROM unnest(batch);"
      "  RETURN ARRAY(SELECT key FROM unnest(batch)); END $$");
  define(
      fmt::format("groups: {{U: {{access: user, queues: [OUT]}}, G: {{queues: [A], ordering: key, history: 1d,"
                  " service: {{sql: f, batch: 4, role: guest, isolation: {}}}}}}}",
                  GetParam()));
  sql("SELECT dbq.put_many('A', '{a1,b1,a2,b2}'::text[], '{a,b,a,b}', reply_to => 'OUT')");
  start_monitor();
  ASSERT_TRUE(becomes(by_key, "b1 b2"));
  ASSERT_TRUE(becomes(held, "a|service|2|1"));
  sql("INSERT INTO effect (body) VALUES ('go')");
  ok("tpmon key release -q A a");
  ASSERT_TRUE(becomes(by_key, "a1 a2 b1 b2 go"));
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "b,b,a,a");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.history WHERE outcome = 'processed'"), "4");
}

INSTANTIATE_TEST_SUITE_P(Each, KeysUnderIsolation,
                         testing::Values("read_committed", "repeatable_read", "serializable"));

TEST_F(Keys, AChainedCommit_KeepsItsKeyAndNoOther) {
  define_keyed();
  auto gate = close_gate();
  put_keyed("a1+commit+gate=1 a2");
  start_monitor();
  ASSERT_TRUE(blocked());
  put_keyed("b1");
  ASSERT_TRUE(becomes(by_key, "a1 b1"));
  gate.reset();
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1"));
}

TEST_F(Keys, AFault_StopsTheQueue_AndTheSkipTakesTheGuiltyMessageThoughItIsNotTheOldest) {
  define_keyed("batch: 4");
  ok("tpmon key hold -q A a");
  put_keyed("a1 b1 c1+segv c2");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "reading, head_seq", "stopped|3"));
  EXPECT_THAT(ok("eedbqls"), HasSubstr("eedbqskip -q A -s one -n 3"));
  ok("eedbqskip -q A; eedbqstart -q A");
  EXPECT_TRUE(becomes(by_key, "b1 c2"));
  EXPECT_EQ(sql("SELECT body FROM dbq.dead_letters"), "c1+segv");
}

class KeysWithAKiller : public Keys, public testing::WithParamInterface<const char*> {};

TEST_P(KeysWithAKiller, BlameOnlyItsMessage) {
  define_keyed("batch: 4");
  sql("SELECT dbq.put('A', $1::text, key => 'k')", {GetParam()});
  put_keyed("a1+slow b1+slow c1 d1+slow");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "reading, head_seq", "stopped|1"));
  ok("eedbqskip -q A; eedbqstart -q A");
  EXPECT_TRUE(becomes(by_key, "a1 b1 c1 d1"));
}

INSTANTIATE_TEST_SUITE_P(Of, KeysWithAKiller,
                         testing::Values("oom", "sql=SELECT pg_terminate_backend(pg_backend_pid())"));

TEST_F(Keys, AStop_WaitsForEveryTransaction_AndAClearTakesParkedMessagesToo) {
  define_keyed();
  auto gate = close_gate();
  put_keyed("a1+gate=1 b1+gate=1 c1+freeze c2 a2");
  start_monitor();
  ASSERT_TRUE(blocked(2));
  ASSERT_TRUE(parked_become(2));
  const auto stop = spawn("eedbqstop -q A");
  ASSERT_TRUE(blocked(3));
  gate.reset();
  EXPECT_EQ(stop->wait().status, 0);
  EXPECT_EQ(sql(by_key), "a1 b1");
  ok("echo 'CLEAR QLOCAL(A)' | tpmon runmqsc");
  EXPECT_EQ(state("A", "depth"), "0");
  EXPECT_TRUE(parked_become(0));
}

TEST_F(Keys, ANewOwner_WaitsForTheOldOnesTransactions_AndServesWhatItLeftUnparkedFirst) {
  define_keyed("batch: 1");
  auto gate = close_gate();
  put_keyed("h+gate=1");
  Process& first = start_monitor();
  ASSERT_TRUE(blocked());
  sql("SELECT dbq.put_many('A', array_agg('h' || n), array_agg('h'::text)) FROM generate_series(1, 3000) n");
  ASSERT_TRUE(parked_become(3000));
  start_monitor();
  first.end(SIGKILL);
  ASSERT_TRUE(eventually([&] { return runs() == "h+gate=1,h+gate=1"; })) << runs().substr(0, 100);
  gate.reset();
  EXPECT_TRUE(becomes("SELECT body FROM effect ORDER BY n LIMIT 3", "h+gate=1,h1,h2"));
}

TEST_F(Keys, ADispatcherThatHasBeenReplaced_BeginsNothingWhileItsSuccessorHasTheQueue) {
  define_keyed();
  start_monitor();
  put_keyed("a1");
  ASSERT_TRUE(becomes(by_key, "a1"));
  Session successor(database);
  std::string token;
  // The monitor takes the queue back as soon as it notices.
  ASSERT_TRUE(eventually([&] {
    token = successor("ROLLBACK; SELECT dbq_store.fence_keys(id, revision, false) FROM dbq_store.find_queue('A')");
    return !token.empty() &&
           successor("BEGIN; SELECT current FROM dbq_store.find_queue('A') q, dbq_store.enter_keys(q.id, '" +
                     token + "', '{a}')") == "t";
  }));
  put_keyed("a2");
  ASSERT_TRUE(becomes("SELECT token <> '" + token + "' FROM dbq_store.dispatcher", "t"));
  EXPECT_EQ(runs(), "a1");
  successor("COMMIT");
  EXPECT_TRUE(becomes(by_key, "a1 a2"));
}

TEST_F(Keys, TheOrderingCanChange_WhileTheQueueHoldsMessages) {
  define_probe();
  put_keyed("a1+retry=20 b1 a2");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "depth, last_error IS NOT NULL", "3|t"));
  define_keyed();
  ASSERT_TRUE(becomes(by_key, "b1"));
  ASSERT_TRUE(parked_become(2));
  sql("SELECT dbq_store.take_census(id) FROM dbq_store.find_queue('A'); SELECT dbq_store.take_census(id) FROM "
      "dbq_store.find_queue('A')");
  define_probe();
  put_keyed("c1");
  EXPECT_EQ(state("A", "depth, reading"), "3|running");
  write("mended", "");
  EXPECT_TRUE(becomes(effects_query, "b1,a1+retry=20,a2,c1"));
  EXPECT_EQ(state("A", "depth"), "0");
}

}  // namespace
}  // namespace tpmon::test
