// A primary with a synchronous streaming standby, reached through a connection string that names both.

#include <fmt/core.h>

#include <deque>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

struct Pair {
  Server primary;
  Server standby;
};

class Failover : protected Pair, public System {
 protected:
  Failover() : System(primary) { standby.follow(primary); }

  void promote() {
    standby.set("synchronous_standby_names", "");
    standby.promote();
    sql = Session(at_ports(database, {to_standby.port()}));
    sql("SET bytea_output = escape");
  }
  testing::AssertionResult waiting_for_standby(int sessions) {
    return becomes("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'", std::to_string(sessions));
  }
  void cancel_commits() { sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"); }

  Proxy to_primary{primary.socket()};
  Proxy to_standby{standby.socket()};
  // The standby comes first, so each connection must pass it over.
  const std::string both = at_ports(database, {to_standby.port(), to_primary.port()});
  const std::string via_both = "--database '" + both + "'";
};

TEST_F(Failover, ASchedulesTicksAndAJobsEnd_AreEachToldOnce) {
  define_probe("", "", "schedules: {S: {every: 1s, queue: OUT, missed: all}}");
  auto gate = close_gate();
  ok("echo gate=1 | tpmon put -q A --job j --then SMALL");
  start_monitor(via_both);
  start_monitor(via_both);
  ASSERT_TRUE(state_becomes("OUT", "depth >= 2", "t"));
  primary.crash();
  promote();
  ASSERT_TRUE(state_becomes("OUT", "depth >= 2 + " + state("OUT", "depth"), "t"));
  EXPECT_EQ(sql("SELECT count(*) = count(DISTINCT due), count(*) = 1 + extract(epoch FROM max(due) - min(due))"
                " FROM dbq.get('OUT', 999), CAST(properties ->> 'due' AS timestamptz) due"),
            "t|t");
  ASSERT_TRUE(becomes("SELECT state FROM dbq.jobs", "done"));
  EXPECT_EQ(state("SMALL", "depth"), "1");
}

TEST_F(Failover, UnderLoad_EveryAcknowledgedPutHasOneEffectInOrderAndNothingIsCharged) {
  define_probe("max_attempts: 1, batch: 5");
  start_monitor(via_both);
  start_monitor(via_both);
  const auto writer =
      spawn("for n in $(seq 1000000); do until echo $n | tpmon put -q A --dedup $n " + via_both +
            "; do (( $? == 75 )) || exit 9; done; [[ ! -e enough ]] || break; done >/dev/null; echo -n $n");
  ASSERT_TRUE(becomes("SELECT count(*) >= 20 FROM effect", "t"));
  primary.crash();
  promote();
  ASSERT_TRUE(becomes("SELECT count(*) >= 20 + " + sql("SELECT count(*) FROM effect") + " FROM effect", "t"));
  write("enough", "");
  const Finished written = writer->wait();
  ASSERT_EQ(written.status, 0) << written;
  ok("tpmon drain -q A " + via_both);
  EXPECT_EQ(effects(), sql("SELECT generate_series(1, " + written.out + ")"));
  EXPECT_TRUE(shares_become("1,1"));
}

TEST_F(Failover, ADemotedPrimaryThatKeepsItsSocketsOpen_IsLeft) {
  define_probe("max_attempts: 1");
  Process& monitor = start_monitor(via_both);
  put("A", "a");
  ASSERT_TRUE(becomes(effects_query, "a"));
  primary.set("default_transaction_read_only", "on");
  EXPECT_TRUE(monitor.logs("read-only"));
  promote();
  put("A", "b");
  EXPECT_TRUE(becomes(effects_query, "a,b"));
  EXPECT_TRUE(shares_become("2"));
}

TEST_F(Failover, ACommitCancelledWhileTheStandbyIsAway_IsNotReportedAsDone) {
  define_probe();
  standby.stop();
  const std::string command = "echo x | tpmon put -q OUT --dedup x " + via_both;
  // The second finds the first one's id, which is no more durable for that.
  for (int round = 0; round < 2; ++round) {
    const auto writer = spawn(command);
    ASSERT_TRUE(waiting_for_standby(1));
    cancel_commits();
    EXPECT_THAT(writer->wait(), Exits(75, "a failover may undo it"));
    EXPECT_EQ(state("OUT", "depth"), "1");
  }
  primary.crash();
  standby.start();
  promote();
  EXPECT_EQ(state("OUT", "depth"), "0");
  ok(command);
  EXPECT_EQ(state("OUT", "depth"), "1");
}

TEST_F(Failover, AServicesCommitWaitsForTheStandbyPastItsTimeLimit_AndSaysSo) {
  sql("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES ($1)'");
  define("groups: {G: {queues: [A], service: {sql: f, timeout: 1s, max_attempts: 1}}}");
  start_monitor(via_both);
  ASSERT_TRUE(shares_become("1"));
  Session holder(database);
  holder("SELECT pg_advisory_lock(dbq_store.queue_lock(), 1)");
  put("A", "a b");
  standby.stop();
  holder("SELECT pg_advisory_unlock_all()");
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%waiting for a synchronous standby'", "t"));
  EXPECT_EQ(effects(), "");
  primary.crash();
  standby.start();
  promote();
  EXPECT_TRUE(becomes(effects_query, "a,b"));
}

// NOTIFY would let one writer at a time into its commit.
TEST_F(Failover, SlowCommits_DoNotMakeWritersWaitForOneAnother) {
  define_probe();
  auto gate = close_gate();
  put("A", "gate=1");
  start_monitor();
  ASSERT_TRUE(blocked());
  standby.stop();
  std::deque<Session> writers;
  for (int i = 0; i < 64; ++i) writers.emplace_back(database).begin("SELECT dbq.put('A', 'x')");
  EXPECT_TRUE(becomes(
      "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE '%dbq.put%'", "64"));
  standby.start();
  for (Session& writer : writers) writer.finish();
}

TEST_F(Failover, AForwardedMessageWhoseRemovalNeverReachedTheStandby_IsNotForwardedTwice) {
  const std::string far_database = Server::shared().new_database();
  Session far(far_database);
  far("SET bytea_output = escape");
  define_text(
      fmt::format("trnstring -n PG -o \"{}\"\ntrnstring -n PG -i FAR -o \"{}\"\ndbqgrpdef -d BOX -k 1 -u user\n"
                  "dbqdef -q OUT -d BOX -n PG -i FAR\n",
                  both, far_database));
  start_monitor(via_both);
  ASSERT_TRUE(shares_become("1"));
  Session holder(database);

  far("BEGIN; LOCK dbq_store.message IN SHARE MODE");
  put("OUT", "a");
  ASSERT_TRUE(eventually([&] {
    return far("SELECT count(*) FROM pg_locks WHERE relation = 'dbq_store.message'::regclass AND NOT granted") ==
           "1";
  }));
  standby.stop();
  far("COMMIT");
  ASSERT_TRUE(waiting_for_standby(1));
  cancel_commits();
  ASSERT_TRUE(state_becomes("OUT", "depth", "0"));

  // The next batch would drop the receipt for `a`.
  holder("SET synchronous_commit = local; SELECT dbq.put('OUT', 'lost with the primary')");
  ASSERT_TRUE(
      becomes("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name ~ "
              "'service|forwarder'",
              "1"));
  primary.crash();
  standby.start();
  promote();
  ASSERT_TRUE(state_becomes("OUT", "depth", "0"));
  EXPECT_EQ(far("SELECT body FROM dbq.get('OUT', 9)"), "a");
}

TEST_F(Failover, StandbyFeedbackThatHoldsBackVacuum_IsNamedByStatus) {
  define_probe();
  standby.set("hot_standby_feedback", "on");
  standby.set("wal_receiver_status_interval", "1s");
  Session report(standby.address() + "&target_session_attrs=any");
  report("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
  sql("DO $$ BEGIN FOR n IN 1..1100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$");
  EXPECT_TRUE(
      eventually([&] { return ok("tpmon status").find("the feedback of standby follower") != std::string::npos; }));
}

}  // namespace
}  // namespace tpmon::test
