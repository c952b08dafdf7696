// Databases that have been restored or moved: one of two that forward, and one whose sequences were left behind.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Restore : public System {
 protected:
  static std::string program(const std::string& name) {
    return "'" + Server::shared().embedded().program(name).string() + "'";
  }
  void dump(const std::string& address) {
    ok(fmt::format("{} -Fc --no-publications -f backup '{}'", program("pg_dump"), address));
  }
  void restore(const std::string& address) {
    ok(fmt::format("{} --clean --if-exists --single-transaction -d '{}' backup", program("pg_restore"),
                   Server::as("tpmon", address)));
  }
};

TEST_F(Restore, AStoppedQueue_SkipsTheMessageThatStoppedIt) {
  define(
      "groups: {G: {queues: [A], service: {module: libprobe.so, entry: probe}}, H: {access: user, queues: [B]}}");
  // So that no message's id is its number.
  put("B", "other");
  put("A", "first second");
  sql("UPDATE dbq_store.queue SET stop_reason = 'it failed', stop_seq = 1 WHERE name = 'A'");
  dump(database);
  restore(database);
  ok("eedbqskip -q A");
  EXPECT_EQ(sql("SELECT body FROM dbq_store.dead_letter"), "first");
}

class Forwarding : public Restore {
 protected:
  void SetUp() override {
    far("CREATE TABLE effect (n bigserial, queue text, body text)");
    define(
        fmt::format("resource_managers: [{{name: LEDGER, database: '{}'}}]\n"
                    "groups: {{G: {{resource_manager: LEDGER, queues: [POST], history: 1d, service: {{module: "
                    "libprobe.so, entry: probe}}}}}}",
                    far_database));
    forward("first");
  }
  void forward(const std::string& words) {
    put("POST", words);
    ok("tpmon run --until-empty");
  }

  const std::string far_database = Server::shared().new_database_with_schema();
  Session far{far_database};
};

class SourceRestored : public Forwarding, public testing::WithParamInterface<int> {};

TEST_P(SourceRestored, NewMessagesThatDrawOldNumbers_Arrive) {
  dump(database);
  for (int batch = 0; batch < GetParam(); ++batch) forward("between");
  restore(database);
  forward("a b c");
  EXPECT_EQ(far("SELECT body FROM effect WHERE body <> 'between' ORDER BY n"), "first,a,b,c");
}

INSTANTIATE_TEST_SUITE_P(BatchesLost, SourceRestored, testing::Values(0, 1, 3));

TEST_F(Forwarding, MessagesThatTheBackupHoldsAndThatHaveLeftSince_WaitForADecision) {
  put("POST", "twice");
  sql("SELECT dbq.put('POST', 'later', delay => '1 day')");
  dump(database);
  forward("x");
  forward("y");
  for (const std::string action : {"skip", "send"}) {
    restore(database);
    put("POST", action);
    EXPECT_THAT(run("tpmon resolve -q POST --action send"), Exits(1, "is in doubt"));
    EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "may have arrived already"));
    EXPECT_THAT(ok("eedbqls -q POST"), HasSubstr("tpmon resolve -q POST"));
    EXPECT_THAT(ok("tpmon resolve -q POST --action " + action),
                HasSubstr(action == "skip" ? "2 messages" : "0 messages"));
    ok("tpmon run --until-empty");
    EXPECT_EQ(sql("SELECT body FROM dbq_store.dead_letter ORDER BY 1"), action == "skip" ? "later,twice" : "");
  }
  EXPECT_EQ(far(effects_query), "first,twice,x,y,skip,twice,send");
}

TEST_F(Forwarding, ATargetThatHasGoneBack_IsNotSentMoreUntilItsLossIsAccepted) {
  const std::string repeatable =
      "SELECT dbq.put('POST', 'lost', dedup => 'l') > 0, dbq.put_group('G', 'too', dedup => 't') > 0";
  sql("SELECT dbq.put('POST', 'kept', dedup => 'k')");
  forward("second");
  dump(far_database);
  sql(repeatable);
  forward("gone");
  restore(far_database);
  sql("SELECT dbq.put('POST', 'next', dedup => 'n')");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "lacks the last 3 messages"));
  EXPECT_THAT(run("tpmon resolve -q POST --action skip"), Exits(1, "nothing to skip"));
  EXPECT_EQ(sql(repeatable), "t|t");
  EXPECT_EQ(sql("SELECT dbq.put('POST', 'again', dedup => 'k'), dbq.put('POST', 'again', dedup => 'n')"), "|");
  ok("tpmon resolve -q POST --action send");
  forward("last");
  EXPECT_EQ(far(effects_query), "first,kept,second,next,lost,too,last");
}

TEST_F(Forwarding, ATargetThatHasGoneBack_IsNoticedWithNothingToForward) {
  dump(far_database);
  forward("gone");
  restore(far_database);
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(0, "lacks the last"));
  EXPECT_THAT(ok("eedbqls -q POST"), HasSubstr("tpmon resolve -q POST"));
}

TEST_F(Forwarding, OneDedupId_HasOneEffect_WhicheverDatabaseItIsPutTo) {
  ok("echo home | tpmon put -q POST --dedup a; echo home | tpmon put -d G --dedup g");
  sql("SELECT dbq.put('POST', 'again', dedup => 'a'), dbq.put_group('G', 'again', dedup => 'g'),"
      " dbq.put('POST', 'away', dedup => 'b'), dbq.put('POST', 'stale', expiry => '1 us', key => 'k')");
  ok("tpmon run --until-empty");
  EXPECT_THAT(ok("echo again | tpmon put -q POST --dedup b"), HasSubstr("dropped 1 duplicate"));
  EXPECT_EQ(far(effects_query), "first,home,home,away");
  EXPECT_THAT(ok("tpmon history --dedup b"), testing::ContainsRegex("forwarded.*processed|processed.*forwarded"));
  EXPECT_THAT(ok("tpmon history --key k"), HasSubstr("expired"));
  EXPECT_THAT(ok("tpmon history --dedup a"), HasSubstr("duplicate"));
}

TEST_F(Forwarding, AnIdThatIsUsedAgainAfterItsWindow_ArrivesThoughBothTravelTogether) {
  ok("echo 'rules: {dedup_window: 50ms}' | cat - tpmon.yaml >new.yaml; mv new.yaml tpmon.yaml; tpmon apply");
  sql("SELECT dbq.put('POST', 'monday', dedup => 'daily')");
  ASSERT_TRUE(becomes("SELECT expires_at + '10 ms' < clock_timestamp() FROM dbq_store.dedup", "t"));
  sql("SELECT dbq.put('POST', 'tuesday', dedup => 'daily')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(far(effects_query), "first,monday,tuesday");
}

TEST_F(Forwarding, AGroupWithQueuesInSeveralDatabases_HasItsIdsJudgedByOne) {
  define(
      fmt::format("resource_managers: [{{name: LEDGER, database: '{}'}}]\n"
                  "groups: {{SPAN: {{access: user, queues: {{S1: {{}}, S2: {{resource_manager: LEDGER}}}}}}}}",
                  far_database));
  const std::string under_each_key =
      "SELECT count(dbq.put_group('SPAN', 'once', key => n, dedup => 'v')) FROM generate_series(1, 2) n";
  EXPECT_THAT(far.error_of(under_each_key), HasSubstr("TP006"));
  EXPECT_EQ(sql(under_each_key), "1");
  EXPECT_THAT(ok("echo again | tpmon put -d SPAN --dedup v"), HasSubstr("dropped 1 duplicate"));
  far("SELECT dbq.put_group('SPAN', 'no id', key => 2), dbq.put('S1', 'by name', dedup => 'v')");
  EXPECT_EQ(ok("tpmon run --until-empty; tpmon get -q S1; tpmon get -q S2"), "no id\nby name\nonce\n");
}

TEST_F(Forwarding, AReplayedLetter_IsNoDuplicateAtItsHome) {
  sql("SELECT dbq.put('POST', 'wrong', dedup => 'd')");
  dump(database);
  forward("x");
  forward("y");
  restore(database);
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "may have arrived already"));
  ok("tpmon resolve -q POST --action skip; printf right >body");
  ok("tpmon dead replay -q POST --body body --id " + sql("SELECT id FROM dbq_store.dead_letter") +
     "; tpmon run --until-empty");
  EXPECT_EQ(far(effects_query), "first,wrong,x,y,right");
}

TEST_F(Restore, AMessagesId_IsNeverUsedAgain_ByAnyCopy) {
  define("groups: {G: {access: user, queues: [Q]}}");
  const auto next_id = [&] {
    Session writer(database);
    return std::stoll(writer("SELECT dbq.put('Q', 'x'); SELECT id FROM dbq.get('Q')"));
  };
  EXPECT_EQ(next_id(), 1);
  dump(database);
  long long highest = next_id();
  for (int copy = 0; copy < 2; ++copy) {
    restore(database);
    const long long id = next_id();
    EXPECT_GT(id, highest);
    highest = id;
  }
}

TEST_F(Restore, AfterAMoveByLogicalReplication_EveryPutIsSeenInOrder) {
  define_probe("", "history: 1d");
  ok("echo 'DEFINE QLOCAL(OTHER)' | tpmon runmqsc; seq 300 | tpmon put -q A --job one");
  put("A", "reject");
  ok("tpmon run --until-empty");
  put("A", "old");
  const std::string moved = Server::shared().new_database();
  Session source(Server::as("tpmon", database));
  Session target(Server::as("tpmon", moved));
  ok(fmt::format("{} --schema-only --no-publications '{}' | psql -Xq -v ON_ERROR_STOP=1 '{}'", program("pg_dump"),
                 database, Server::as("tpmon", moved)));
  source("CREATE PUBLICATION move FOR ALL TABLES");
  source("SELECT pg_create_logical_replication_slot('move', 'pgoutput')");
  target(fmt::format("CREATE SUBSCRIPTION move CONNECTION '{}' PUBLICATION move WITH (create_slot = false)",
                     Server::as("tpmon", database)));
  ASSERT_TRUE(
      eventually([&] { return target("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel") == "t"; }));
  // A look at the copy must not settle its sequences while the source still moves on.
  ok("tpmon status --database '" + moved + "'; tpmon run --until-empty; seq 3 | tpmon put -q A --job two");
  ASSERT_TRUE(eventually([&] { return target("SELECT count(*) FROM dbq_store.job") == "2"; }));
  ASSERT_TRUE(eventually([&] { return target("SELECT count(*) FROM dbq_store.message") == "3"; }));
  target("DROP SUBSCRIPTION move");

  Session writer(moved);
  writer("TRUNCATE effect; SELECT dbq.put('A', 'new'), dbq.put('A', 'reject')");
  ok(
      fmt::format("export TPMON_DATABASE='{}'; echo last | tpmon put -q A --job three; tpmon run --until-empty;"
                  " eedbqstop -q A; echo 'DEFINE QLOCAL(MORE.OF)' | tpmon runmqsc",
                  moved));
  EXPECT_EQ(writer(effects_query), "1,2,3,new,last");
  EXPECT_EQ(writer("SELECT count(*) - count(DISTINCT id), count(*) FROM dbq.history"), "0|308");
  EXPECT_EQ(writer("SELECT name, state FROM dbq.jobs ORDER BY 1"), "one|done,three|done,two|done");
}

TEST_F(Restore, MessagesThatWereGivenNumbersAlreadyPassed_AreFoundAgain) {
  define_probe();
  ok("seq 300 | tpmon put -q A; tpmon run --until-empty");
  sql("TRUNCATE effect; SELECT dbq_store.take_census(1); SELECT dbq_store.take_census(1);"
      " SELECT setval('dbq_store.seq_1', 1)");
  put("A", "hidden unseen");
  ASSERT_EQ(state("A", "depth"), "0");
  dump(database);
  restore(database);
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "hidden,unseen");
}

TEST_F(Restore, EveryTable_CanBePublished) {
  define_probe();
  EXPECT_EQ(
      sql("SELECT relname FROM pg_class c WHERE relnamespace = 'dbq_store'::regnamespace AND relkind = 'r' AND"
          " relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"),
      "");
}

}  // namespace
}  // namespace tpmon::test
