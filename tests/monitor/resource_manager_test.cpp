// Queues in two databases, and forwarding between them.

#include <fmt/core.h>

#include <csignal>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class TwoDatabases : public System {
 protected:
  void SetUp() override {
    far("SET bytea_output = escape; CREATE TABLE effect (n bigserial, queue text, body text)");
    define_text(fmt::format(
        "set service_group=TEST\nset module=libprobe.so\nset dbq_service=\"p=probe\"\nset dbq_inhibit_use=Y\n"
        "trnstring -n PG -o \"{}&application_name=same\"\ntrnstring -n PG -i FAR -o \"{}&password=secret\"\n"
        "dbqgrpdef -d NEAR -p S1 -k 1\ndbqdef -q A -d NEAR -n PG\ndbqsrvdef -v p -p S1\n"
        "dbqgrpdef -d AWAY -p S2 -k 1\ndbqdef -q B -d AWAY -n PG -i FAR -l unlimited\ndbqsrvdef -v p -p S2 --batch "
        "50\n"
        "dbqgrpdef -d BOX -k 1 -u user\ndbqdef -q SMALL -d BOX -n PG -i FAR -l 2\ndbqdef -q OUT -d BOX -n PG\n",
        database, far_database));
  }
  testing::AssertionResult far_becomes(const std::string& query, const std::string& rows) {
    return eventually([&] { return far(query) == rows; }) ? testing::AssertionSuccess()
                                                          : testing::AssertionFailure() << far(query);
  }

  const std::string far_database = Server::shared().new_database_with_schema();
  Session far{far_database};
};

TEST_F(TwoDatabases, EachServiceRunsInItsQueuesDatabase_AndPutsAndRepliesCross) {
  put("A", "put=B put=B+reject");
  sql("SELECT dbq.put('B', 'reply=back', reply_to => 'OUT', correlation_id => 'c')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "put=B");
  EXPECT_EQ(far(effects_query), "reply=back,sent");
  EXPECT_EQ(sql("SELECT body, correlation_id FROM dbq.get('OUT')"), "back|c");
}

TEST_F(TwoDatabases, MqscsGetAndPut_ReachTheQueuesHome) {
  const std::string state_there = "SELECT reading, writing FROM dbq.queues WHERE queue = 'SMALL'";
  ok("echo 'ALTER QLOCAL(SMALL) GET(DISABLED) PUT(DISABLED)' | tpmon runmqsc");
  EXPECT_EQ(far(state_there), "stopped|inhibited");
  EXPECT_EQ(state("SMALL", "reading, writing"), "running|inhibited");
  EXPECT_THAT(ok("echo 'DISPLAY QLOCAL(SM*) GET' | tpmon runmqsc"), HasSubstr("GET(DISABLED)"));

  start_monitor();
  sql("SELECT dbq.put('SYSTEM.ADMIN.COMMAND.QUEUE', 'ALTER QLOCAL(SMALL) GET(ENABLED) PUT(ENABLED)', reply_to => "
      "'OUT')");
  EXPECT_THAT(ok("tpmon get -q OUT --wait 60"), HasSubstr("\"CompCode\":0"));
  EXPECT_EQ(far(state_there), "running|allowed");
  EXPECT_THAT(run("echo 'CLEAR QLOCAL(SMALL)' | tpmon runmqsc"), Exits(10, "is on resource manager PG/FAR"));
}

TEST_F(TwoDatabases, AChannelsMessageCrossesWhole_ButCannotAskForATemporaryReply) {
  ok("tpmon setmqaut -t queue -n '**' -p ann +put");
  const std::string send =
      "SELECT dbq_store.put_sent('{}', dbq_store.new_content(NULL, now(), sender => 'ann', reply_to => {}), "
      "'{{body}}', NULL, NULL, NULL, '{{envelope}}')";
  sql(fmt::format(fmt::runtime(send), "SMALL", "NULL"));
  ok("tpmon run --until-empty");
  EXPECT_EQ(far("SELECT body, envelope, sender FROM dbq_store.message"), "body|envelope|ann");
  const std::string reply_to = sql("SELECT quote_literal(dbq_store.make_dynamic_queue('T.', 'M', 1, 1, 'ann', 1))");
  for (const char* address : {"B", "AWAY"})
    EXPECT_THAT(sql.error_of(fmt::format(fmt::runtime(send), address, reply_to)), HasSubstr("TP011"));
  EXPECT_EQ(sql.error_of(fmt::format(fmt::runtime(send), "NEAR", reply_to)), "");
}

TEST_F(TwoDatabases, AWorkerThatDiesWhileOneIsAway_IsReplacedForTheOther) {
  far("SELECT pg_advisory_lock(1); SELECT dbq.put('B', 'gate=1')");
  Process& monitor = start_monitor();
  ASSERT_TRUE(eventually([&] { return runs() == "gate=1"; }));
  Session root(Server::shared().address());
  const std::string allow = "ALTER DATABASE " + far("SELECT current_database()") + " ALLOW_CONNECTIONS ";
  root(allow + "false");
  far("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
      " AND application_name LIKE '%supervisor'");
  kill(monitor.child(), SIGKILL);
  ASSERT_TRUE(monitor.logs("worker died"));
  put("A", "a");
  EXPECT_TRUE(becomes(effects_query, "a"));
  root(allow + "true");
  EXPECT_TRUE(far_becomes("SELECT deaths FROM dbq_store.message", "1"));
}

TEST_F(TwoDatabases, ABatchThatAnotherForwarderHasTakenPartOf_IsNotSent) {
  put("B", "a b");
  EXPECT_THAT(sql.error_of("SELECT dbq_store.consignment(id, '{2,3}') FROM dbq_store.queue WHERE name = 'B'"),
              testing::StartsWith("40001"));
}

TEST_F(TwoDatabases, CommandsFindAQueuesHome_EvenWithNoDefinitions) {
  EXPECT_THAT(sql("SELECT database FROM dbq_store.resource_manager"), Not(HasSubstr("secret")));
  put("B", "passing");
  EXPECT_THAT(
      ok("unset TPMON_CONFIG; echo x | tpmon put -q B --job j; eedbqstop -q B; eedbqskip -q B; eedbqinhibit -q B\n"
         "tpmon job list; tpmon dead list --summary; eedbqls -q B"),
      testing::ContainsRegex("j +failed.*B +skipped +1.*B +AWAY +0 .*stopped.*B +AWAY +1 .*on the way to PG/FAR"));
  EXPECT_THAT(sql.error_of("SELECT dbq.put('B', 'x')"), HasSubstr("TP003"));
}

TEST_F(TwoDatabases, AFullTarget_HoldsItsMessagesInOrderAndSaysWhy) {
  far("SELECT dbq.put('SMALL', 'there')");
  put("SMALL", "a b");
  start_monitor();
  ASSERT_TRUE(
      state_becomes("SMALL", "depth, blocked_reason LIKE '%forwarding to PG/FAR: queue SMALL is full%'", "1|t"));
  EXPECT_EQ(ok("tpmon get -q SMALL -n 3 --wait 50"), "there\na\nb\n");
}

TEST_F(TwoDatabases, ADeathBetweenTheTwoCommits_ForwardsNothingTwice) {
  put("B", "a b");
  Session holder(database);
  holder("BEGIN; SELECT FROM dbq_store.message FOR UPDATE");
  Process& monitor = start_monitor();
  ASSERT_TRUE(blocked());
  ASSERT_TRUE(far_becomes(effects_query, "a,b"));
  monitor.end(SIGKILL);
  ASSERT_TRUE(blocked(0));
  holder("ROLLBACK");
  put("B", "c");
  ok("tpmon run --until-empty");
  EXPECT_EQ(far(effects_query), "a,b,c");
  EXPECT_EQ(state("B", "depth"), "0");
}

TEST_F(TwoDatabases, KillsAndCutConnectionsAtAnyPoint_KeepOnceAndOrder) {
  sql("SELECT dbq.put_many('B', ARRAY(SELECT generate_series(1, 20000)::text))");
  for (int round = 1; round <= 6; ++round) {
    Process& monitor = start_monitor();
    ASSERT_TRUE(state_becomes("B", fmt::format("depth <= {}", 20000 - round * 2000), "t"));
    far("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> "
        "pg_backend_pid()");
    ASSERT_TRUE(state_becomes("B", fmt::format("depth <= {}", 19000 - round * 2000), "t"));
    monitor.end(SIGKILL);
  }
  ok("tpmon run --until-empty");
  EXPECT_EQ(far("SELECT array_agg(body::int ORDER BY n) = ARRAY(SELECT generate_series(1, 20000)) FROM effect"),
            "t");
}

TEST_F(TwoDatabases, ABackoutThreshold_ReachesTheQueuesHome) {
  ok("echo 'ALTER QLOCAL(B) BOTHRESH(1) BOQNAME(OUT)' | tpmon runmqsc");
  put("B", "rollback behind");
  ok("tpmon run --until-empty");
  EXPECT_EQ(far(effects_query), "behind");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT')"), "rollback");
}

}  // namespace
}  // namespace tpmon::test
