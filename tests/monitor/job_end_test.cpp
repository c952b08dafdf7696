// A job's results, its end and its cancellation.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class JobEnd : public System {
 protected:
  std::string ends() {
    return sql(
        "SELECT b ->> 'job', b ->> 'state', b -> 'processed', b -> 'dead', b -> 'cancelled' FROM dbq.get('OUT', "
        "999), CAST(convert_from(body, 'UTF8') AS jsonb) b");
  }
  static constexpr const char* job_state = "SELECT state FROM dbq.jobs";
};

TEST_F(JobEnd, Results_GiveEveryRecordInOrderWhateverBecameOfIt) {
  define_probe("batch: 3, max_attempts: 2", "on_rollback_limit: dead_letter");
  write("in", "1+reply=-12.50\n2+reject\n3\n4+rollback\n5+reply==A1,\"x\"\n6+reply-binary\n");
  ok("tpmon put -q A --job j --results --then OUT in");
  EXPECT_THAT(run("tpmon job results j"), Exits(75, "6,waiting,,\n"));
  EXPECT_THAT(run("tpmon job forget j"), Exits(1, "has records waiting"));
  ok("tpmon run --until-empty");
  const std::string failed = sql("SELECT error FROM dbq.dead_letters WHERE record = 4");
  EXPECT_EQ(ok("tpmon job results j"),
            "record,outcome,reply,error\n1,processed,-12.50,\n2,rejected,,not wanted\n3,processed,,\n4,failed,," +
                failed + "\n5,processed,\"'=A1,\"\"x\"\"\",\n6,processed,\\xff,\n");
  EXPECT_THAT(ok("tpmon job results j --format json"),
              testing::AllOf(HasSubstr(R"({"record":5,"outcome":"processed","reply":"=A1,\"x\"","error":null})"),
                             HasSubstr(R"("reply_base64":"/w==")")));
  EXPECT_EQ(ends(), "j|failed|4|2|0");

  write("body", "reply=mended");
  EXPECT_THAT(run("tpmon dead replay --body body --id " + sql("SELECT id FROM dbq.dead_letters WHERE record = 2")),
              Exits(0, "job j had already told its end, with 1 of these"));
  ok("tpmon dead purge --all; tpmon run --until-empty");
  EXPECT_THAT(ok("tpmon job results j"), HasSubstr("2,processed,mended,\n3,processed,,\n4,purged,," + failed));
  EXPECT_EQ(sql("SELECT late_replays FROM dbq.jobs") + ends(), "1");
  ok("tpmon job forget j");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq_store.job_result"), "0");
}

TEST_F(JobEnd, AStatementsReply_GoesToTheResultsTheReplyQueueAndACaller) {
  define_probe("batch: 9", "", "services: {INNER: {module: libprobe.so, entry: probe}}");
  write("in",
        "answer=SELECT 1.50, 2\nanswer=SELECT 1 WHERE false\nanswer=SELECT NULL\ncall=INNER:answer=SELECT 4\n");
  for (const std::string more : {"", "--reply-to OUT"}) {
    ok("tpmon put -q A --job j --results in " + more + "; tpmon run --until-empty");
    EXPECT_EQ(ok("tpmon job results j | tail -n +2 | xargs; tpmon job forget j >&2"),
              "1,processed,1.50, 2,rejected,,no row 3,processed,, 4,processed,,\n");
  }
  EXPECT_EQ(ok("tpmon get -q OUT"), "1.50\n{\"error\": \"no row\"}\n");
  EXPECT_EQ(sql("SELECT count(*) FROM effect WHERE body = 'got 4'"), "2");
}

TEST_F(JobEnd, SqlServicesReplies_AreKeptBesideDuplicatesAndOtherMessagesUnderARole) {
  Session(Server::as("tpmon", database))("DROP ROLE IF EXISTS poster; CREATE ROLE poster ROLE app");
  sql("CREATE FUNCTION one(b jsonb) RETURNS int RETURN nullif(2 * (b ->> 'n')::int, 6);"
      "CREATE FUNCTION many(bs jsonb[]) RETURNS int[] RETURN ARRAY(SELECT public.one(b) FROM unnest(bs) b)");
  write("in", "n\n1\n2\n1\n3\n");
  for (const std::string service : {"one", "many", "one, role: poster", "many, role: poster"}) {
    for (const std::string reply_to : {"", "--reply-to OUT"}) {
      define(
          "rules: {dedup_window: 1ms}\ngroups: {U: {access: user, queues: [OUT]}, G: {queues: [A], service: "
          "{batch: 9, sql: " +
          service + "}}}");
      sql(R"(DELETE FROM dbq_store.dedup; SELECT dbq.put('A', '{"n": 9}'))");
      ok("tpmon put -q A --job j --results --format csv --dedup-field n in " + reply_to +
         "; tpmon run --until-empty");
      EXPECT_EQ(sql("SELECT record, outcome, reply FROM dbq.job_results ORDER BY 1"),
                "1|processed|2,2|processed|4,3|duplicate|,4|processed|")
          << service;
      EXPECT_EQ(ok("tpmon job forget j >&2; tpmon get -q OUT"), reply_to.empty() ? "" : "2\n4\n");
    }
  }
}

TEST_F(JobEnd, WithTwoMonitorsThatAreKilled_EachIsToldOnceAndOnlyAfterItsLastRecord) {
  sql("CREATE FUNCTION post(m dbq.message) RETURNS void LANGUAGE sql AS $$ INSERT INTO effect (queue, body) VALUES "
      "(m.job, 'posted') $$;"
      "CREATE FUNCTION settle(b jsonb) RETURNS void LANGUAGE sql AS"
      " $$ INSERT INTO effect (body) SELECT count(*) || '/' || (b ->> 'processed') FROM effect WHERE queue = b ->> "
      "'job' $$");
  define(
      "groups: {G: {partitions: 3, ordering: key, service: {sql: post, batch: 7, max_transactions: 2}}, S: "
      "{queues: [END], service: {sql: settle}}}");
  const auto loader = spawn(
      "for j in $(seq 12); do seq -f \"%03g $j\" 300 | tpmon put -d G --key-bytes 2-3 --job $j --then END; done");
  start_monitor();
  for (int round = 1; round <= 3; ++round) {
    Process& victim = start_monitor();
    ASSERT_TRUE(becomes(fmt::format("SELECT count(*) >= {} FROM effect", 900 * round), "t"));
    victim.signal(SIGKILL);
  }
  EXPECT_EQ(loader->wait().status, 0);
  ok("for j in $(seq 12); do tpmon job wait $j; done; tpmon drain -q END");
  EXPECT_EQ(sql("SELECT body, count(*) FROM effect WHERE queue IS NULL GROUP BY 1"), "300/300|12");
}

TEST_F(JobEnd, ItWaitsForAHeldKeyADelayAndItsQueue) {
  define_probe("", "ordering: key");
  start_monitor();
  ok("eedbqinhibit -q OUT; printf 'a+freeze\\nb\\n' | tpmon put -q A --key-bytes 1-1 --job j --then OUT --delay "
     "50ms");
  ASSERT_TRUE(
      becomes("SELECT state, processed, (SELECT count(*) FROM dbq.held_keys) FROM dbq.jobs", "pending|1|1"));
  ok("touch mended; tpmon key release -q A a");
  ASSERT_TRUE(becomes(job_state, "ending"));
  EXPECT_THAT(run("tpmon job wait j --wait 0"), Exits(75, "cannot tell its end: queue OUT is write-inhibited"));
  ok("eedbqinhibit -q OUT -s off");
  EXPECT_TRUE(becomes(job_state, "done"));
  EXPECT_EQ(ends(), "j|done|2|0|0");
}

TEST_F(JobEnd, AnEmptyJobEndsOnceAndAnInterruptedOneOnlyWhenCancelled) {
  define_probe();
  ok("for run in 1 2; do tpmon put -q A --job empty --then OUT /dev/null; tpmon job wait empty; done");
  EXPECT_EQ(ends(), "empty|done|0|0|0");
  const std::string load = "seq 4 | tpmon put -q SMALL --job j --results --then OUT --wait 0";
  EXPECT_EQ(run(load).status, 75);
  ok("tpmon get -q SMALL -n 1");
  EXPECT_THAT(run("tpmon job results j"), Exits(1, "2,waiting,,\n3,not_put,,"));
  EXPECT_THAT(ok("tpmon job cancel j"),
              HasSubstr("1 message withdrawn, and 1 of its 4 records had been processed"));
  EXPECT_THAT(run("tpmon job wait j"), Exits(1, "was cancelled"));
  EXPECT_THAT(run(load), Exits(1, "job j has been cancelled"));
  EXPECT_EQ(ok("tpmon job results j | cut -d, -f2 | xargs; tpmon job cancel j"),
            "outcome processed cancelled cancelled cancelled\nJob j has nothing left to cancel.\n");
  EXPECT_EQ(ends(), "j|cancelled|1|0|1");
}

TEST_F(JobEnd, Cancel_LetsTheRunningMessageFinishAndFreesTheQueueAndTheIds) {
  for (const std::string ordering : {"queue", "key"}) {
    sql("TRUNCATE effect");
    define_probe("", "history: 1d, ordering: " + ordering);
    auto gate = close_gate();
    Process& monitor = start_monitor();
    write("in", fmt::format("\"+gate=1+\"\n\"+retry=3600000+\"\n\"{}\"\n", ordering));
    ok("tpmon put -q A --key k in --job " + ordering + "; echo other | tpmon put -q A --key k");
    ASSERT_TRUE(blocked());
    EXPECT_EQ(run("tpmon job cancel --wait 0.01 " + ordering).status, 75);
    gate.reset();
    ASSERT_TRUE(becomes("SELECT count(*) FROM dbq.history WHERE outcome = 'waiting' AND error IS NOT NULL", "1"));
    EXPECT_THAT(ok("tpmon job cancel " + ordering), HasSubstr("2 messages withdrawn"));
    EXPECT_TRUE(becomes(effects_query, "\"+gate=1+\",other")) << ordering;
    EXPECT_EQ(state("A", "depth"), "0");
    monitor.end(SIGTERM);
  }
  const std::string load = "seq -f '{\"n\": %g}' 25000 | tpmon put -q OUT --dedup-field n";
  for (const char* more : {" --job now", " --job later --again --delay 1h"})
    EXPECT_THAT(ok(load + more + "; tpmon job cancel " + std::string(more).substr(7, 5)),
                HasSubstr("25000 messages withdrawn"));
  EXPECT_EQ(ok(load), "Put 25000 messages on OUT.\n");
  EXPECT_EQ(state("OUT", "depth, delayed"), "25000|0");
}

TEST_F(JobEnd, CancelBesideABusyService_LeavesEachRecordProcessedOrWithdrawn) {
  define_probe("batch: 5, max_transactions: 3", "ordering: key");
  start_monitor();
  const auto loader = spawn("seq -w 200000 | tpmon put -q A --key-bytes 5-6 --job j --results");
  ASSERT_TRUE(becomes("SELECT count(*) > 50 FROM effect", "t"));
  ok("tpmon job cancel j");
  loader->wait();
  EXPECT_EQ(sql("SELECT state, pending, processed = (SELECT count(*) FROM effect), processed + cancelled = "
                "submitted FROM dbq.jobs"),
            "cancelled|0|t|t");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.job_results FULL JOIN effect ON record = body::bigint WHERE (outcome = "
                "'processed') <> (n IS NOT NULL)"),
            "0");
  put("A", "after");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect WHERE body = 'after'", "1"));
}

TEST_F(JobEnd, ARecordThatExpiresOrIsSetAside_EndsItsJobAsFailed) {
  define_probe();
  ok("echo 'ALTER QLOCAL(A) BOTHRESH(1) BOQNAME(SMALL)' | tpmon runmqsc; echo rollback | tpmon put -q A --job j "
     "--results --then OUT;"
     "echo x | tpmon put -q B --job k --results --expiry 1ms; tpmon run --until-empty");
  EXPECT_THAT(sql("SELECT outcome, error FROM dbq.job_results ORDER BY job"),
              testing::MatchesRegex("failed.moved to SMALL after: .*,expired."));
  EXPECT_EQ(ends(), "j|failed|0|1|0");
}

TEST_F(JobEnd, OneThatCouldNotBeFollowedOrTold_IsRefusedBeforeItsFirstPut) {
  define_probe();
  ok("echo 'DEFINE QLOCAL(FAR) USAGE(XMITQ)' | tpmon runmqsc; seq 2 >in");
  EXPECT_THAT(run("tpmon put -q Q@FAR --job j --then OUT in"), Exits(1, "go on to another database"));
  EXPECT_THAT(run("tpmon put -q A --job j --then NOWHERE in"), Exits(1, "queue NOWHERE does not exist"));
  EXPECT_THAT(run("tpmon put -q A --job j --then SYSTEM.ADMIN.COMMAND.QUEUE in"), Exits(1, "takes only commands"));
  EXPECT_THAT(run("tpmon put -q A --job j in; tpmon job results j"), Exits(1, "was loaded without --results"));
  EXPECT_THAT(run("tpmon put -q A --job j --results in"), Exits(1, "other options"));
}

TEST_F(JobEnd, ANameAndAFile_AreOneJobsInEveryDatabase) {
  const std::string far_database = Server::shared().new_database_with_schema();
  define(fmt::format(
      "resource_managers: [{{name: FAR, database: '{}'}}]\n"
      "groups: {{G: {{resource_manager: FAR, access: user, queues: [A]}}, H: {{access: user, queues: [B]}}}}",
      far_database));
  ok("seq 3 >one; seq 4 >two; tpmon put -q A --job night one");
  EXPECT_THAT(run("tpmon put -q B --job night two"),
              Exits(1, "job night was started with -q A, in another database"));
  EXPECT_THAT(run("tpmon put -q B --job day one"), Exits(1, "already loaded as job night"));
  ok("tpmon put -q B --job day --again one; tpmon put -q A --job night one");
  // A released version let that happen.
  sql("UPDATE dbq_store.job SET name = 'night'");
  EXPECT_THAT(run("tpmon job cancel night"), Exits(2, "each have a job night"));
  EXPECT_THAT(ok("tpmon job cancel night -q A"), HasSubstr("3 messages withdrawn"));
  EXPECT_EQ(sql(job_state), "pending");
}

TEST_F(JobEnd, TheNightsExample_Settles) {
  EXPECT_THAT(ok("TPMON_BIN=$(dirname $(command -v tpmon)) " SOURCE_DIR "/scripts/night"),
              testing::AllOf(HasSubstr("3,rejected,,there is no account"), HasSubstr("charged exactly")));
}

}  // namespace
}  // namespace tpmon::test
