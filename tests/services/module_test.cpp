// The C and C++ interfaces, through the probe module.

#include "services/runtime/statement_guard.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Module : public System {
 protected:
  void SetUp() override { define_with("batch: 8"); }
  void define_with(const std::string& service) {
    define_probe(service, "on_rollback_limit: dead_letter", "rules: {rollback_retry_count: 1}\nthreads: 1");
  }
  void serve(const std::string& words) {
    put("A", words);
    log = run("tpmon run --until-empty").err;
  }
  void serve_one(const std::string& body) {
    sql("SELECT dbq.put('A', $1)", {body});
    serve("");
  }
  std::string dead() { return sql("SELECT error FROM dbq_store.dead_letter ORDER BY arrival"); }

  std::string log;
};

TEST_F(Module, AMessageShowsAllItsFields) {
  ok("echo fields | tpmon put -q A --job night --key k --dedup d --reply-to OUT --correlation-id c");
  const std::string expected = sql(
      "SELECT id || ' A 1 k d c OUT app 1 night 1 ' || floor(extract(epoch FROM put_at)) FROM dbq_store.message");
  serve("");
  EXPECT_EQ(effects(), "fields," + expected);
}

TEST_F(Module, ValuesTravelBothWaysAsValues) {
  serve("values");
  EXPECT_EQ(effects(), "values,-9223372036854775808 0.1 1 it's; DROP TABLE effect 3 null");
}

TEST_F(Module, PutsAndRepliesCommitWithTheService) {
  sql("SELECT dbq.put_many('A', '{put=OUT+reply=one,put=OUT+reply=two+rollback,putgroup=MORE}', reply_to => "
      "'OUT')");
  serve("");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "sent,one");
  EXPECT_EQ(sql("SELECT body FROM effect WHERE queue = 'B'"), "sent");
}

TEST_F(Module, AFailedCall_RollsBackEvenWhenItsCodeIsIgnored) {
  serve("ignore=NOPE mark fine");
  EXPECT_EQ(effects(), "fine");
  EXPECT_EQ(dead(), "queue NOPE does not exist,the service called ee_trn_rollback_mark");
}

TEST_F(Module, AServiceMayAnswerItsOwnSqlErrorWithAReject) {
  serve("catch");
  EXPECT_EQ(runs(), "catch");
  EXPECT_EQ(dead(), "caught 22012");
}

TEST_F(Module, AQueuedStatementThatFindsNoRow_RejectsItsOwnMessageWhateverFollows) {
  define_probe("batch: 20");
  const std::string none = "need=SELECT/**/WHERE/**/false";
  put("A", "a+need=SELECT b+" + none + " c d+" + none + "+badsql e+" + none + "+rollback f+" + none +
               "+commit g+lend=SELECT+" + none + " h");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a+need=SELECT,c,h");
  EXPECT_EQ(sql("SELECT substr(body, 1, 1), reason, error, rollbacks FROM dbq_store.dead_letter ORDER BY arrival"),
            "b|rejected|no row|0,d|rejected|no row|0,e|rejected|no row|0,f|rejected|no row|0,g|rejected|no row|0");
}

TEST_F(Module, AStatementThatMustFindARow_MayChangeRowsAndEndInASemicolonOrAComment) {
  define_probe("max_attempts: 1");
  sql("CREATE TABLE t AS SELECT 0 AS n");
  sql("SELECT dbq.put_many('A', ARRAY['need=UPDATE t SET n = n - 1 RETURNING n; ', 'need=UPDATE t SET n = n - 1 "
      "RETURNING n -- note'])");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT n FROM t"), "-2");
}

TEST_F(Module, PreferIndexes_IsTheDefaultForBatchesAndHoldsForItsServiceAlone) {
  sql("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql"
      " AS $$ INSERT INTO effect (body) VALUES ($1 || ' ' || current_setting('enable_seqscan')) $$");
  define(
      "name: TEST\nthreads: 1\ngroups: {G: {queues: [A], service: {sql: f, prefer_indexes: true}}, H: {queues: "
      "[B], service: "
      "{sql: f}}, I: {queues: [C], service: {sql: f, batch: 2}}, J: {queues: [D], service: {sql: f, batch: 2, "
      "prefer_indexes: false}}}");
  put("C", "c");
  put("D", "d");
  put("A", "a");
  put("B", "b");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT body FROM effect ORDER BY 1"), "a off,b on,c off,d on");
}

TEST_F(Module, ASettingCancelledAheadOfTheService_IsNotTakenForACommit) {
  define_probe("prefer_indexes: true, max_attempts: 1");
  put("A", "a b c");
  sql("CREATE SEQUENCE calls");
  Session(Server::as("tpmon", database))(
      "ALTER FUNCTION set_config RENAME TO real_set_config;"
      "CREATE FUNCTION pg_catalog.set_config(text, text, boolean) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
      " IF $1 = 'jit' AND nextval('public.calls') = 2 THEN RAISE query_canceled; END IF;"
      " RETURN real_set_config($1, $2, $3); END $$");
  ok("tpmon run --until-empty");
  EXPECT_EQ(runs(), "a,b,b,c");
  EXPECT_EQ(effects(), "a,b,c");
}

TEST_F(Module, AServiceCannotEndItsTransactionInSql) {
  serve_one("sql=/* a /* nested */ note */ commit");
  EXPECT_EQ(effects(), "");
  EXPECT_THAT(dead(), HasSubstr("may not begin or end its transaction"));
  for (const char* refused :
       {"END", " -- x\nROLLBACK AND CHAIN", ";abort", "PREPARE TRANSACTION 'x'", "COPY t FROM STDIN"}) {
    EXPECT_FALSE(services::allowed_in_service(refused)) << refused;
  }
  for (const char* allowed :
       {"ROLLBACK TO s", "rollback work to savepoint s", "SELECT 'commit'", "(VALUES (1))", ""}) {
    EXPECT_TRUE(services::allowed_in_service(allowed)) << allowed;
  }
}

TEST_F(Module, AnErrorTextOfAnyKind_IsStoredAndLoggedOnOneLine) {
  serve("garble next");
  EXPECT_EQ(effects(), "next");
  EXPECT_THAT(dead(), testing::StartsWith("\ufffd\ufffd\\nline\\x1bxxx"));
  EXPECT_LT(log.size(), 10'000U);
  EXPECT_THAT(log, Not(HasSubstr("\x1b")));
}

TEST_F(Module, ABinaryBodyAndANulInItsError_StillMakeADeadLetter) {
  define_probe("max_attempts: 1", "on_rollback_limit: dead_letter");
  sql("SELECT dbq.put('A', 'nul+\\000\\377'::bytea), dbq.put('A', 'next')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT body, error FROM dbq_store.dead_letter"), "nul+\\000\\377|before");
  EXPECT_EQ(effects(), "next");
}

TEST_F(Module, AFloodOfQueuedStatements_DoesNotDeadlockThePipeline) {
  serve("flood next");
  EXPECT_EQ(effects(), "flood,next");
}

TEST_F(Module, AStatementWhoseTableHasChangedShape_IsPreparedAgainUncharged) {
  sql("CREATE TABLE shape (a int); SELECT dbq.put_many('A', ARRAY['sql=TABLE shape', 'sql=ALTER TABLE shape ADD b "
      "int',"
      " 'sql=TABLE shape'])");
  define_with("max_attempts: 1");
  serve("");
  EXPECT_EQ(sql("SELECT count(*) FROM effect"), "3");
}

TEST_F(Module, TheLentConnection_WorksInsideTheTransaction) {
  serve_one(
      "lend=INSERT INTO effect (body) VALUES ('lent')+note=after+lend=INSERT INTO effect (body) VALUES ('again')");
  EXPECT_THAT(transactions(), testing::EndsWith(" lent after again"));
  sql("TRUNCATE effect");
  serve_one("lend=SELECT 1 / 0+lend=SELECT 2");
  EXPECT_EQ(effects(), "");
  EXPECT_EQ(dead(), "division by zero");
}

TEST_F(Module, ACopyLeftOpenOnTheLentConnection_IsEnded) {
  serve_one("lend=COPY effect TO STDOUT");
  EXPECT_EQ(effects(), "lend=COPY effect TO STDOUT");
  serve_one("lend=COPY effect FROM STDIN");
  EXPECT_THAT(dead(), HasSubstr("the service did not end its COPY"));
}

TEST_F(Module, ASerializationFailureOnTheLentConnection_IsNotCounted) {
  define_with("max_attempts: 1");
  serve("contend");
  EXPECT_EQ(runs(), "contend,contend");
  EXPECT_EQ(effects(), "contend");
}

TEST_F(Module, ARollbackOnTheLentConnection_StopsTheQueueAndLosesNothing) {
  serve("first lend=ROLLBACK;BEGIN");
  EXPECT_EQ(effects(), "first");
  EXPECT_EQ(state("A", "reading, head_seq"), "stopped|2");
}

TEST_F(Module, Msgget_TakesAtTheSyncPointAndLeavesWhatDoesNotFit) {
  put("OUT", "one toolong");
  serve("get=OUT+rollback get=OUT+get=OUT get=SMALL stop=SMALL+get=SMALL");
  EXPECT_EQ(
      effects(),
      "get=OUT+get=OUT,one@1,code -12 length 7,get=SMALL,code -11 length 0,stop=SMALL+get=SMALL,code -13 length 0");
  EXPECT_EQ(state("OUT", "depth"), "1");
}

TEST_F(Module, Acsctl_OutlastsARollbackAndEndsItsOwnBatch) {
  ok("eedbqstop -q SMALL");
  serve("stop=OUT+restart=SMALL+reject stop=A never");
  EXPECT_EQ(sql("SELECT queue, stop_reason FROM dbq.queues WHERE reading = 'stopped' ORDER BY 1"),
            "A|by service WORK,OUT|by service WORK");
  EXPECT_EQ(effects(), "stop=A");
}

TEST_F(Module, Inquire_GivesTheQueuesState) {
  put("SMALL", "a b");
  sql("SELECT dbq.get('SMALL')");
  ok("eedbqinhibit -q SMALL");
  serve("inquire=SMALL+inquire=B");
  EXPECT_EQ(sql("SELECT body FROM effect WHERE n > 1"),
            "0 /USER/TEST state 2 write 2 read 1 capacity 2 unread 1,0 MORE/MORE/TEST state 0 write 0 read 0 "
            "capacity 0 unread 0");
}

TEST_F(Module, ChainedCommitInABatch_CommitsThoseBeforeAndEndsTheBatch) {
  serve("a commit+note=then c d");
  EXPECT_EQ(transactions(), "a commit+note=then,then,c d");
}

TEST_F(Module, AFailureAfterAChainedCommit_IsLoggedAndNotRedelivered) {
  serve("commit+note=lost+rollback next");
  EXPECT_EQ(effects(), "commit+note=lost+rollback,next");
  EXPECT_EQ(runs(), "commit+note=lost+rollback,next");
  EXPECT_THAT(log, HasSubstr("message 1 failed after its chained commit"));
}

TEST_F(Module, AfterAChainedCommit_TheQueueStaysWithTheService) {
  sql("SELECT pg_advisory_lock(1)");
  put("A", "commit+gate=1 next");
  start_monitor();
  ASSERT_TRUE(blocked());
  EXPECT_EQ(sql("SELECT pg_try_advisory_xact_lock(dbq_store.queue_lock(), 1)"), "f");
  sql("SELECT pg_advisory_unlock(1)");
  EXPECT_TRUE(becomes(effects_query, "commit+gate=1,next"));
  EXPECT_TRUE(becomes("SELECT pg_try_advisory_xact_lock(dbq_store.queue_lock(), 1)", "t"));
}

TEST_F(Module, Keep_CommitsWhatFollowsAndDeliversTheMessageAgainCounted) {
  serve("badsql+keep+note=kept next");
  EXPECT_EQ(effects(), "kept,kept,next");
  EXPECT_EQ(sql("SELECT rollbacks FROM dbq_store.dead_letter"), "2");
}

TEST_F(Module, KeepInMidBatch_LetsThoseBeforeItCommitFirst) {
  serve("a b keep+note=kept d");
  EXPECT_EQ(transactions(), "a,b,kept,kept,d");
  EXPECT_EQ(dead(), "chained rollback with EETRN_KEEP, code 7");
}

TEST_F(Module, AnEntryNamedLikeALibraryFunction_IsFoundOnlyIfTheModuleHasIt) {
  define("groups: {WORK: {queues: [A], service: {module: libprobe.so, entry: remove}}}\nname: TEST");
  serve("x");
  EXPECT_EQ(effects(), "removed");
  write("tpmon.yaml", "groups: {WORK: {queues: [A], service: {module: libprobe.so, entry: index}}}\nname: TEST");
  EXPECT_THAT(run("tpmon run"), Exits(2, "there is no entry index in"));
  write("tpmon.yaml", "groups: {WORK: {queues: [A], service: {module: libnone.so, entry: x}}}\nname: TEST");
  EXPECT_THAT(run("tpmon start"), Exits(2, "libnone.so: cannot open shared object file"));
}

}  // namespace
}  // namespace tpmon::test
