// The functions of schema dbq, as an application calls them. No monitor runs.

#include <fmt/core.h>

#include "dbq/queue/sleep_flags.hpp"
#include "dbq/queue/timekeeper.hpp"
#include "dbq/queue/upkeep.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::StartsWith;

class Sql : public System {
 protected:
  void SetUp() override {
    define(
        "groups:\n  ONE: {access: user, queues: {A: {}, B: {}, SMALL: {capacity: 3}}}\n"
        "  SPREAD: {access: user, partitions: 4, capacity: 10}\n  SERVED: {queues: [S], service: {sql: f}}\n");
  }
  std::string get_all(const std::string& queue) { return sql("SELECT body FROM dbq.get('" + queue + "', 1000)"); }

  Session other{database};
  dbq::Connection upkeep{database};
  dbq::Connection watcher{database};
};

TEST_F(Sql, PutAndGet_CommitAndRollBackWithTheCaller) {
  sql("BEGIN; SELECT dbq.put('A', 'never'); ROLLBACK");
  EXPECT_EQ(sql("SELECT dbq.put('A', 'kept')"), "2");
  EXPECT_EQ(sql("BEGIN; SELECT body FROM dbq.get('A')"), "kept");
  sql("ROLLBACK");
  EXPECT_EQ(get_all("A"), "kept");
  EXPECT_EQ(get_all("A"), "");
}

TEST_F(Sql, BodiesOfEachType_ArriveAsTheirBytes) {
  sql(R"(SELECT dbq.put('A', 'a\b'), dbq.put('A', '\x00ff'::bytea), dbq.put('A', '{"a":1}'::jsonb), dbq.put('A', ''),
         dbq.put('A', 'é'::varchar), dbq.put_many('A', ARRAY['\x01'::bytea]), dbq.put_many('A', '{x,y}'))");
  EXPECT_EQ(sql("SELECT encode(body, 'hex') FROM dbq.get('A', 10)"), "615c62,00ff,7b2261223a20317d,,c3a9,01,78,79");
}

TEST_F(Sql, AMessageShowsWhatWasPut) {
  sql("SELECT dbq.put('A', 'x', key => 'k', dedup => 'd', reply_to => 'B', correlation_id => 'c')");
  EXPECT_EQ(sql("SELECT id > 0, queue, seq, key, dedup, correlation_id, reply_to, sender, put_at < now(), attempt "
                "FROM dbq.get('A')"),
            "t|A|1|k|d|c|B|app|t|1");
}

TEST_F(Sql, EachRefusalHasItsOwnSqlstate) {
  ok("eedbqinhibit -q B; eedbqstop -q B");
  put("SMALL", "1 2 3");
  const std::vector<std::pair<std::string, std::string>> table{
      {"dbq.put('NOPE', 'x')", "TP001 queue NOPE does not exist"},
      {"dbq.put_group('NOPE', 'x')", "TP001 group NOPE does not exist"},
      {"dbq.put('A', 'x', reply_to => 'NOPE')", "TP001"},
      {"dbq.put('SMALL', 'x')", "TP002 queue SMALL is full"},
      {"dbq.put('B', 'x')", "TP003 queue B is write-inhibited"},
      {"dbq.put('A', repeat('x', 8388609))", "TP004"},
      {"dbq.put_many('A', ARRAY['x', repeat('x', 8388609)])", "TP004"},
      {"dbq.get('B')", "TP005"},
      {"dbq.get('S')", "TP006 queue S is read by service SERVED"},
      {"dbq.put('A', NULL)", "TP007"},
      {"dbq.put_many('A', ARRAY['x', NULL])", "TP007"},
      {"dbq.put_many('A', ARRAY['x'], keys => ARRAY['a', 'b'])", "TP007"},
      {"dbq.put('A', 'x', key => repeat('k', 1025))", "TP007"},
      {"dbq.put('A', 'x', delay => '2 s', expiry => '1 s')", "TP007"},
      {"dbq.get('A', 0)", "TP007"},
  };
  for (const auto& [call, error] : table) EXPECT_THAT(sql.error_of("SELECT " + call), StartsWith(error)) << call;
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(Sql, AnOpenPut_DelaysNoOtherWriterOrReader) {
  other("BEGIN; SELECT dbq.put('SMALL', 'open'), dbq.put_group('SPREAD', 'open', key => 'k', dedup => 'mine')");
  sql("SET lock_timeout = '1ms'; SELECT dbq.put('SMALL', 'a'), dbq.put_group('SPREAD', 'a', key => 'k', dedup => "
      "'yours')");
  EXPECT_EQ(get_all("SMALL"), "a");
}

TEST_F(Sql, AnOpenGet_DelaysNoWriterAndKeepsTheOrderForOtherGetters) {
  put("SMALL", "a b");
  other("BEGIN; SELECT dbq.get('SMALL')");
  sql("SET lock_timeout = '1ms'; SELECT dbq.put('SMALL', 'c')");
  Session second(database);
  second.begin("SELECT convert_from(body, 'UTF8') FROM dbq.get('SMALL')");
  ASSERT_TRUE(blocked());
  other("ROLLBACK");
  EXPECT_EQ(second.finish(), "a");
}

TEST_F(Sql, Capacity_IgnoresRolledBackAndConsumedNumbers) {
  for (int round = 0; round < 4; ++round) {
    sql("BEGIN; SELECT dbq.put_many('SMALL', '{x,x,x}'); ROLLBACK");
    put("SMALL", "a b c");
    EXPECT_THAT(sql.error_of("SELECT dbq.put('SMALL', 'd')"), StartsWith("TP002"));
    if (round % 2 == 1) dbq::take_census(upkeep, dbq::Target{"SMALL"});
    EXPECT_EQ(get_all("SMALL"), "a,b,c");
  }
  EXPECT_THAT(sql.error_of("SELECT dbq.put('SMALL', 'x') FROM generate_series(1, 4)"), StartsWith("TP002"));
}

TEST_F(Sql, Dedup_DropsARepeatEvenAfterTheFirstIsConsumed) {
  EXPECT_EQ(sql("SELECT dbq.put('A', 'first', dedup => 'd')"), "1");
  EXPECT_EQ(get_all("A"), "first");
  EXPECT_EQ(sql("SELECT dbq.put('A', 'again', dedup => 'd') IS NULL"), "t");
  EXPECT_EQ(sql("SELECT dbq.put('B', 'elsewhere', dedup => 'd')"), "1");
  EXPECT_EQ(sql("SELECT dbq.put_many('A', '{a,b,c,d,e}', dedups => '{z,d,z,NULL,y}')"), "3");
  EXPECT_EQ(get_all("A"), "a,d,e");
}

TEST_F(Sql, Dedup_OnAGroupSpansItsQueues) {
  for (int i = 0; i < 8; ++i) sql("SELECT dbq.put_group('SPREAD', 'x', dedup => 'd')");
  EXPECT_EQ(sql("SELECT sum(depth) FROM dbq.queues"), "1");
}

TEST_F(Sql, Dedup_WaitsForAnOpenPutOfTheIdAndTakesOverIfItRollsBack) {
  sql("BEGIN; SELECT dbq.put('A', 'first', dedup => 'd')");
  other.begin("SELECT dbq.put('A', 'second', dedup => 'd')");
  EXPECT_TRUE(becomes("SELECT count(*) FROM pg_locks WHERE NOT granted", "1"));
  sql("ROLLBACK");
  other.finish();
  EXPECT_EQ(get_all("A"), "second");
}

TEST_F(Sql, Dedup_IsForgottenAfterItsWindow) {
  define("rules: {dedup_window: 50ms}\ngroups: {ONE: {access: user, queues: [A]}}");
  sql("SELECT dbq.put('A', 'x', dedup => 'd')");
  EXPECT_TRUE(becomes("SELECT dbq.put('A', 'x', dedup => 'd')", "2"));
  EXPECT_TRUE(becomes("SELECT dbq_store.forget_dedup_ids(); SELECT count(*) FROM dbq_store.dedup", "0"));
}

TEST_F(Sql, ADelayedMessage_JoinsTheTailWhenDue) {
  EXPECT_EQ(sql("SELECT dbq.put('A', 'never', delay => '1 h'), dbq.put('A', 'soon', delay => '200 ms'), "
                "dbq.put('A', 'now')"),
            "0|0|1");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('A')"), "now");
  EXPECT_EQ(sql("SELECT body, clock_timestamp() - put_at >= '200 ms' FROM dbq.get('A', 5, wait => '1 min')"),
            "soon|t");
  EXPECT_EQ(state("A", "depth, next_due_at > now() + '50 min'"), "0|t");
}

TEST_F(Sql, AnEmptyQueue_ShowsItsLastNumber_BeforeAndAfterACensus) {
  const std::string columns = "depth, rollbacks, last_seq, head_seq IS NULL, next_due_at IS NULL";
  EXPECT_EQ(state("A", columns), "0|0|0|t|t");
  sql("SELECT dbq.put_many('A', '{a,b}')");
  EXPECT_EQ(state("A", columns), "2|0|2|f|t");
  sql("SELECT dbq.get('A', 2)");
  EXPECT_EQ(state("A", columns), "0|0|2|t|t");
  sql("SELECT dbq_store.take_census(id) FROM dbq_store.queue");
  EXPECT_EQ(state("A", columns), "0|0|2|t|t");
  sql("SELECT dbq.put('A', 'later', delay => '1 h')");
  EXPECT_EQ(state("A", columns), "0|0|2|t|f");
}

TEST_F(Sql, DueMessages_WaitForRoom) {
  sql("SELECT dbq.put_many('SMALL', '{c,d}', delay => '1 ms'), dbq.put_many('SMALL', '{a,b}')");
  EXPECT_TRUE(eventually([&] { return !dbq::Timekeeper().keep(upkeep, {}).changed.empty(); }));
  EXPECT_EQ(get_all("SMALL"), "a,b,c");
  EXPECT_EQ(get_all("SMALL"), "d");
}

TEST_F(Sql, AnExpiredMessage_IsNeverDelivered) {
  sql("SELECT dbq.put('A', 'stale', expiry => '1 ms', correlation_id => 'c'), dbq.put('A', 'fresh', expiry => '1 "
      "h')");
  ASSERT_TRUE(state_becomes("A", "oldest_age_s > 0.002", "t"));
  EXPECT_EQ(sql("SELECT body FROM dbq.get('A', correlation_id => 'c')"), "");
  EXPECT_EQ(get_all("A"), "fresh");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(Sql, GettersByCorrelationId_DoNotBlockEachOther) {
  sql("SELECT dbq.put('A', 'one', correlation_id => '1'), dbq.put('A', 'two', correlation_id => '2')");
  other("BEGIN; SELECT dbq.get('A', correlation_id => '2')");
  Session waiter(database);
  waiter.begin("SELECT convert_from(body, 'UTF8') FROM dbq.get('A', correlation_id => '3', wait => '1 min')");
  EXPECT_EQ(sql("SET lock_timeout = '1ms'; SELECT body FROM dbq.get('A', correlation_id => '1')"), "one");
  sql("SELECT dbq.put('A', 'three', correlation_id => '3')");
  EXPECT_EQ(waiter.finish(), "three");
}

TEST_F(Sql, AKeyGoesToTheSameQueueInEveryRelease) {
  // The first four bytes of SHA-256, modulo 4: ca978112, 3e23e816, 2e7d2c03, 18ac3e73 and 3f79bb7b.
  sql("SELECT dbq.put_group('SPREAD', k, key => k) FROM unnest('{a,b,c,d,e,a}'::text[]) k");
  EXPECT_EQ(get_all("SPREAD_3"), "a,b,a");
  EXPECT_EQ(get_all("SPREAD_4"), "c,d,e");
}

TEST_F(Sql, KeylessGroupPuts_KeepToOneQueueInATransactionAndAvoidThoseThatRefuse) {
  sql("SELECT dbq.put_group('SPREAD', 'x') FROM generate_series(1, 10)");
  EXPECT_EQ(sql("SELECT depth FROM dbq.queues WHERE depth > 0"), "10");
  const std::string barred = sql("SELECT min(queue) FROM dbq.queues WHERE \"group\" = 'SPREAD' AND depth = 0");
  ok("eedbqinhibit -q " + barred);
  for (int i = 0; i < 20; ++i) sql("SELECT dbq.put_group('SPREAD', 'x')");
  EXPECT_EQ(state(barred, "depth"), "0");
  EXPECT_NE(sql.error_of("SELECT dbq.put_group('SPREAD', 'x')"), "");
}

TEST_F(Sql, AnInhibit_ReachesATransactionWithAnOlderSnapshot) {
  other("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT dbq.put('A', 'before')");
  ok("eedbqinhibit -q A");
  EXPECT_THAT(other.error_of("SELECT dbq.put('A', 'after')"), StartsWith("40001"));
}

TEST_F(Sql, AWriterNotifiesOnlyWhileTheReaderSleeps) {
  dbq::SleepFlags flags(watcher);
  const auto heard = [&] {
    other("SELECT");
    return flags.news().put_to.size();
  };
  sql("BEGIN; SELECT dbq.put('A', 'silent')");
  flags.try_to_hold({1});
  EXPECT_FALSE(flags.holds(1)) << "a silent writer is open";
  sql("COMMIT");
  EXPECT_EQ(heard(), 0U);

  flags.try_to_hold({1});
  ASSERT_TRUE(flags.holds(1));
  put("A", "a b c");
  EXPECT_TRUE(eventually([&] { return heard() == 1; }));
}

TEST_F(Sql, ABodyOfAnotherRolesType_NeverRunsItsCastAsTheOwner) {
  Session guest(Server::as("guest", database));
  ok("tpmon setmqaut -t queue -n '**' -p guest +put");
  guest(
      "CREATE TYPE pg_temp.own AS ENUM ('x'); CREATE DOMAIN pg_temp.over_own AS pg_temp.own;"
      "CREATE FUNCTION pg_temp.who(pg_temp.own) RETURNS text LANGUAGE sql RETURN current_user;"
      "CREATE CAST (pg_temp.own AS text) WITH FUNCTION pg_temp.who AS IMPLICIT; CREATE DOMAIN pg_temp.word AS "
      "text");
  for (const char* call : {"put('A', {})", "put_group('SPREAD', {})", "put_many('A', ARRAY[{}])"}) {
    const auto put_of = [&](const char* body) { return "SELECT dbq." + fmt::format(fmt::runtime(call), body); };
    for (const char* body : {"'x'::pg_temp.own", "'x'::pg_temp.over_own", "7"})
      EXPECT_THAT(guest.error_of(put_of(body)), StartsWith("TP007 a message body cannot be of type"));
    guest(put_of("'fine'::pg_temp.word"));
  }
  EXPECT_EQ(get_all("A"), "fine,fine");
}

TEST_F(Sql, AKeyedPutWhoseSnapshotPredatesAChangeOfItsGroup_MustRunAgain) {
  other("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM effect");
  define("groups: {SPREAD: {access: user, partitions: 5}}");
  EXPECT_THAT(other.error_of("SELECT dbq.put_group('SPREAD', 'x', key => 'k')"), StartsWith("40001"));
  EXPECT_EQ(
      other("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT dbq.put_group('SPREAD', 'x', key => 'k')"),
      "1");
}

TEST_F(Sql, TheSweep_ReadsASliceAndTheBusyQueuesUnlessAPutCouldNotNotify) {
  define("groups: {MANY: {access: user, partitions: 450}}");
  const std::size_t all = std::stoul(sql("SELECT count(*) FROM dbq_store.queue"));
  const dbq::QueueId last{std::stoi(sql("SELECT dbq_store.last_queue_id()"))};
  const std::string put = "SELECT dbq.put(name, 'x') FROM dbq_store.queue WHERE id = dbq_store.last_queue_id()";
  dbq::Sweep sweep;
  EXPECT_EQ(sweep.look(watcher, {}).size(), all);
  sql(put);
  EXPECT_EQ(sweep.look(watcher, {}).size(), 100);
  EXPECT_EQ(sweep.look(watcher, {last}).at(last), 1);

  dbq::SleepFlags flags(watcher);
  flags.try_to_hold({dbq::sleep_slot(last)});
  sql("SET dbq.notify = off; " + put);
  EXPECT_EQ(sweep.look(watcher, {}).at(last), 2);
  EXPECT_EQ(sweep.look(watcher, {}).size(), all);
  std::map<dbq::QueueId, dbq::Seq> seen;
  for (std::size_t slices = all / 100 + 1; slices > 0; --slices) seen.merge(sweep.look(watcher, {}));
  EXPECT_EQ(seen.size(), all);
}

TEST_F(Sql, AGetAcrossAGapOrByCorrelationId_ReadsOnlyItsRowsWhenTheTableWasAnalysedEmpty) {
  sql("SELECT dbq.put_many('A', array_fill('x'::text, ARRAY[500])); SELECT count(*) FROM dbq.get('A', 500)");
  sql("ALTER TABLE dbq_store.message SET (autovacuum_enabled = false)");
  sql("VACUUM (ANALYZE, TRUNCATE false) dbq_store.message");
  sql("SELECT dbq.put('B', 'a'), nextval(sequence) FROM dbq_store.queue WHERE name = 'B'");
  sql("SELECT dbq.put_many('B', array_fill('x'::text, ARRAY[5000]))");
  sql("SELECT dbq.put('B', 'last', correlation_id => 'c')");
  EXPECT_EQ(other("BEGIN; SELECT seq FROM dbq.get('B', 3)"), "1,3,4");
  EXPECT_EQ(other("SELECT body = 'last' FROM dbq.get('B', correlation_id => 'c')"), "t");
  EXPECT_LE(std::stoi(other("SELECT pg_stat_get_xact_tuples_returned('dbq_store.message_pkey'::regclass)")), 20);
}

TEST_F(Sql, ATransactionThatOnlyReadsASequenceAsADumpDoes_IsNotWaitedForByDrain) {
  other("BEGIN; SELECT last_value FROM " + sql("SELECT sequence FROM dbq_store.queue WHERE name = 'A'"));
  EXPECT_THAT(run("tpmon drain -q A --wait 0"), Exits(0, "A is empty"));
  other("SELECT dbq.put('A', 'x')");
  EXPECT_THAT(run("tpmon drain -q A --wait 0"), Exits(75, "1 open transaction"));
}

TEST_F(Sql, ADurationOfMonths_ReachesTheDatabaseExactly) {
  const auto duration = std::chrono::days(100) + std::chrono::milliseconds(1500);
  EXPECT_EQ(upkeep.query("SELECT extract(epoch FROM $1::interval)::float", {duration}).text(), "8640001.5");
}

TEST_F(Sql, DepthOfALargeQueue_IsReadWithoutCountingIt) {
  sql("SELECT dbq.put_many('A', array_fill('x'::text, ARRAY[150000]))");
  dbq::take_census(upkeep, dbq::Target{"A"});
  sql("SELECT count(*) FROM dbq.get('A', 10)");
  EXPECT_EQ(other("BEGIN; SELECT depth FROM dbq.queues WHERE queue = 'A'"), "149990");
  EXPECT_LE(std::stoi(other("SELECT pg_stat_get_xact_tuples_returned('dbq_store.message_pkey'::regclass)"
                            " + pg_stat_get_xact_tuples_returned('dbq_store.message'::regclass)")),
            20);
}

TEST_F(Sql, DumpAndRestore_CarriesMessagesFlagsAndNumbers) {
  put("A", "a b c");
  sql("SELECT dbq.get('A'), dbq.put('B', 'x', dedup => 'd')");
  ok("eedbqstop -q B");
  const std::string copy = Server::shared().new_database();
  ok(fmt::format("'{}' \"$TPMON_DATABASE\" | psql -q -v ON_ERROR_STOP=1 '{}'",
                 Server::shared().embedded().program("pg_dump").string(), copy));
  Session restored(copy);
  EXPECT_EQ(restored("SELECT dbq.put('A', 'd'), dbq.put('B', 'x', dedup => 'd')"), "4|");
  EXPECT_EQ(restored("SELECT depth, reading FROM dbq.queues WHERE queue IN ('A', 'B') ORDER BY queue"),
            "3|running,1|stopped");
  EXPECT_EQ(restored("SELECT convert_from(body, 'UTF8') FROM dbq.get('A', 9)"), "b,c,d");
}

}  // namespace
}  // namespace tpmon::test
