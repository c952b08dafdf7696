// Services in other processes: the same probe in Python, in Node and as a module.

#include "apart.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "tests/support/proxy.hpp"

namespace tpmon::test {
namespace {

const std::map<std::string, std::string> probes{{"python", "command: [/usr/bin/python3, probe.py]"},
                                                {"node", "command: [node, probe.cjs]"},
                                                {"module", "module: libprobe.so, entry: probe, processes: 4"}};

class Apart : public ApartSystem, public testing::WithParamInterface<const char*> {
 protected:
  void define_service(const std::string& service = "", const std::string& group = "") {
    define_apart(probes.at(GetParam()), service, group);
  }
};
INSTANTIATE_TEST_SUITE_P(In, Apart, testing::Values("python", "node", "module"),
                         [](const auto& each) { return each.param; });

struct OwnServer {
  Server server;
};
class Crashes : public OwnServer, public ApartSystem, public testing::WithParamInterface<const char*> {
 protected:
  Crashes() : ApartSystem(server) {}
};
INSTANTIATE_TEST_SUITE_P(In, Crashes, testing::Values("python", "node", "module"),
                         [](const auto& each) { return each.param; });

using Handlers = Apart;
INSTANTIATE_TEST_SUITE_P(In, Handlers, testing::Values("python", "node"),
                         [](const auto& each) { return each.param; });

TEST_P(Apart, AJobsRepliesAreKeptAndTimersAreSetAndCancelled) {
  define_service("batch: 3");
  ok("printf '%s\\n' timer=a+reply=one timer=b cancel=a+reply=three cancel=a | tpmon put -q A --job j --results; "
     "tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT outcome, reply FROM dbq.job_results ORDER BY record"),
            "processed|one,processed|,processed|three,processed|");
  EXPECT_EQ(sql("SELECT body FROM effect WHERE body NOT LIKE '%=%' ORDER BY n"), "cancelled,too late");
  EXPECT_EQ(sql("SELECT dedup, due_at = '2099-01-01Z' FROM dbq.delayed_messages"), "b|t");
}

TEST_P(Apart, EachDecision_HasTheEffectThatItHasInTheWorker) {
  define_service("max_attempts: 3", "on_rollback_limit: dead_letter, history: 1d");
  sql("SELECT dbq.put_many('A', '{one+reply=hello,reject,rollback,badsql,contend,put=OUT,quiet}', reply_to => "
      "'OUT')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "one+reply=hello,contend,put=OUT,quiet");
  EXPECT_EQ(sql("SELECT outcome, attempt FROM dbq.history WHERE queue = 'A' ORDER BY seq"),
            "processed|1,rejected|1,rollback_limit|3,rollback_limit|3,processed|1,processed|1,processed|1");
  EXPECT_THAT(sql(dead),
              testing::ContainsRegex("reject.rejected.not wanted,rollback.*no luck.*,badsql.*division by zero"));
  EXPECT_EQ(sql("SELECT body, properties ->> 'status' FROM dbq.get('OUT', 9)"),
            R"(hello|ok,{"error": "not wanted"}|rejected,sent|)");
}

TEST_P(Apart, ARetry_AFullTarget_AndALimit_KeepTheMessageAtTheHead) {
  define_service("max_attempts: 2");
  start_monitor();
  put("SMALL", "x y");
  put("A", "put=SMALL retry=50");
  EXPECT_TRUE(is_blocked_by("SMALL is full"));
  ok("tpmon get -q SMALL");
  EXPECT_TRUE(is_blocked_by("not today"));
  EXPECT_EQ(state("A", "rollbacks"), "0");
  ok("eedbqstop -q A; eedbqskip -q A -s one; eedbqstart -q A");
  put("A", "garble next");
  EXPECT_TRUE(state_becomes("A", "reading, rollbacks, depth", "stopped|2|2"));
  EXPECT_EQ(effects(), "put=SMALL");
}

TEST_P(Apart, TheMessagesFields_Properties_AndTraceContext_Arrive) {
  define_service("batch: 9");
  ok("echo k:fields | tpmon put -q A --key k --dedup d --correlation-id c --reply-to OUT --job j /dev/stdin");
  ok("echo fields >file; tpmon put -q A --key k --dedup e --correlation-id c --reply-to OUT --job file file");
  const std::string fields =
      sql("SELECT concat_ws(' ', id, 'A 2 k e c OUT app 1 file 1', floor(extract(epoch FROM put_at))) FROM "
          "dbq_store.message WHERE seq = 2");
  sql(R"(SELECT dbq.put('A', 'pass=OUT', properties => '{"n": 9007199254740993, "s": "a\":, b", "t": true}'),
                dbq.put('A', 'put=OUT+mark-reply', reply_to => 'OUT', properties => '{"traceparent": "00-a"}'), dbq.put('A', 'put=OUT'))");
  ok("tpmon run --until-empty");
  EXPECT_THAT(effects(), HasSubstr(fields));
  EXPECT_EQ(sql("SELECT body, properties FROM dbq.get('OUT', 9) ORDER BY 1, 2"),
            R"(marked|{"fee": 1.5, "final": true, "status": "ok", "traceparent": "00-a"},)"
            R"(passed|{"n": 9007199254740993, "s": "a\":, b", "t": true},sent|{},sent|{"traceparent": "00-a"})");
}

TEST_P(Apart, ACall_AlwaysGetsItsAnswer) {
  define_service("max_attempts: 1", "on_rollback_limit: dead_letter");
  start_monitor();
  EXPECT_EQ(ok("echo reply=yes | tpmon call -q A --dedup 1; echo quiet | tpmon call -q A"), "yes\n\n");
  EXPECT_THAT(run("echo reply=yes | tpmon call -q A --dedup 1 --json"), Exits(0, R"("first":"ok")"));
  EXPECT_THAT(run("echo badsql | tpmon call -q A"), Exits(1, "division by zero"));
  EXPECT_EQ(ok("echo huge-reply=8000000 | tpmon call -q A | wc -c"), "8000001\n");
}

TEST_P(Apart, ABatch_SharesACommit_AndChargesOnlyTheMessageThatFails) {
  define_service("batch: 50, max_attempts: 1", "on_rollback_limit: dead_letter");
  sql("SELECT dbq.put('A', CASE n WHEN 700 THEN 'badsql' WHEN 800 THEN 'reject' ELSE n::text END) FROM "
      "generate_series(1, 1000) n");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*), count(DISTINCT xid) < 500, array_agg(body::int ORDER BY n) = array_agg(DISTINCT "
                "body::int) FROM effect"),
            "998|t|t");
  EXPECT_EQ(sql(dead), "badsql|rollback_limit|division by zero,reject|rejected|not wanted");
}

TEST_P(Apart, ByKey_RunsKeysAtOnce_AndHoldsOnlyTheOneThatFails) {
  define_service("max_transactions: 4", "ordering: key");
  auto gate = close_gate();
  start_monitor();
  put_keyed("a1+gate=1 b1+gate=1 c1+gate=1 a2 d1+freeze d2 e1");
  EXPECT_TRUE(blocked(3));
  EXPECT_TRUE(becomes(by_key, "e1"));
  gate.reset();
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 c1 e1"));
  EXPECT_EQ(sql("SELECT key, held_by, messages FROM dbq.held_keys"), "d|service|2");
  ok("touch mended; tpmon key release -q A d");
  EXPECT_TRUE(becomes(by_key, "a1 a2 b1 c1 d1 d2 e1"));
}

TEST_P(Apart, ARole_NeedsNothingOfTpmons_AndHasOnlyItsOwnAuthority) {
  sql("GRANT ALL ON effect, effect_n_seq TO guest; ALTER TABLE effect ADD who text DEFAULT current_user");
  define_service("role: guest, max_attempts: 1, isolation: serializable", "on_rollback_limit: dead_letter");
  Session superuser(Server::as("tpmon", database));
  superuser("GRANT guest TO app");
  start_monitor();
  superuser("REVOKE guest FROM app");
  sql("SELECT dbq.put_many('A', '{reply=mine,put=OUT}', reply_to => 'OUT')");
  EXPECT_TRUE(is_blocked_by("guest"));
  superuser("GRANT guest TO app");
  EXPECT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(sql("SELECT body, who FROM effect"), "reply=mine|guest");
  EXPECT_THAT(sql(dead), testing::ContainsRegex("^put=OUT.rollback_limit.*guest"));
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "mine");
}

TEST_P(Apart, ACrash_StopsItsQueue_AndRollsBackNoNeighbour) {
  define_service("batch: 5");
  const auto gate = close_gate();
  Process& monitor = start_monitor();
  const pid_t worker = monitor.child();
  put("B", "gate=1");
  ASSERT_TRUE(blocked());
  for (const auto& [step, cause] :
       {std::pair{"segv", "SIGSEGV"}, {"exit", "exited with status"}, {"oom", "its process died 3 times"}}) {
    sql("DELETE FROM effect");
    put("A", fmt::format("1 2 print=last-words+{} 3", step));
    ASSERT_TRUE(state_becomes("A", "reading, depth", "stopped|2")) << step;
    EXPECT_THAT(state("A", "stop_reason"), HasSubstr(cause));
    ok("eedbqskip -q A -s one; eedbqstart -q A");
    EXPECT_TRUE(becomes(effects_query, "1,2,3"));
  }
  EXPECT_TRUE(monitor.logs("TPM00028-I service WORK: last-words"));
  EXPECT_EQ(monitor.child(), worker);
  EXPECT_EQ(ok("grep -c gate runs"), "1\n");
}

TEST_P(Apart, ACrashAmongOtherMessages_IsPinnedOnItsOwn) {
  define_service("max_transactions: 4", "ordering: key");
  auto gate = close_gate();
  start_monitor();
  put_keyed("a1+gate=1 b1+gate=1");
  ASSERT_TRUE(blocked(2));
  put_keyed("c1+segv");
  ASSERT_TRUE(eventually([&] { return runs().find("c1") != std::string::npos; }));
  ASSERT_TRUE(becomes("SELECT count(*) > 0 FROM dbq_store.message WHERE last_error LIKE '%SIGSEGV%'", "t"));
  gate.reset();
  ASSERT_TRUE(state_becomes("A", "reading, head_seq", "stopped|3"));
  ok("eedbqskip -q A -s one; eedbqstart -q A");
  EXPECT_TRUE(becomes(by_key, "a1 b1"));
}

TEST_P(Apart, TheTimeLimit_EndsAHandlerThatHangs_OrWaitsForALock) {
  define_service("timeout: 2s, batch: 5");
  const auto gate = close_gate();
  start_monitor();
  put("A", "1 hang gate=1 2");
  for (const char* head : {"2", "3"}) {
    ASSERT_TRUE(state_becomes("A", "reading, head_seq", std::string("stopped|") + head));
    EXPECT_THAT(state("A", "stop_reason"), HasSubstr("it ran past its time limit of 2s"));
    EXPECT_TRUE(blocked(0));
    ok("eedbqskip -q A -s one; eedbqstart -q A");
  }
  EXPECT_TRUE(becomes(effects_query, "1,2"));
}

TEST_P(Apart, AFrozenProcess_IsNamedAsTheCause_AndReplacedWithNoCharge) {
  define_apart(boost::replace_all_copy(probes.at(GetParam()), "processes: 4", "processes: 1"), "", "history: 1d");
  start_monitor();
  const pid_t frozen = pid_from();
  kill(frozen, SIGSTOP);
  put("A", "first");
  EXPECT_TRUE(is_blocked_by("is waiting for its service's process"));
  EXPECT_TRUE(becomes("SELECT outcome, attempt FROM dbq.history WHERE seq = 2", "processed|1"));
  EXPECT_TRUE(ends(frozen));
}

TEST_P(Apart, AProcessThatIsFrozenInItsHandler_DoesNotStopItsQueueAtTheTimeLimit) {
  define_service("timeout: 3s, max_attempts: 1");
  auto gate = close_gate();
  start_monitor();
  const pid_t frozen = pid_from();
  put("A", "gate=1");
  ASSERT_TRUE(blocked());
  kill(frozen, SIGSTOP);
  gate.reset();
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect WHERE body = 'gate=1'", "1"));
}

TEST_P(Apart, NoProcess_NorItsHelper_OutlivesItsMonitor) {
  define_service();
  for (const int signal : {SIGTERM, SIGKILL}) {
    Process& monitor = start_monitor();
    const pid_t process = pid_from();
    const pid_t helper = pid_from("helper");
    if (signal == SIGKILL) kill(process, SIGSTOP);
    monitor.end(signal);
    EXPECT_TRUE(ends(process) && ends(helper)) << signal;
  }
}

TEST_P(Apart, ALostConnection_BeforeOrAfterTheCommit_GivesOneEffect) {
  Proxy proxy(Server::shared().socket());
  define_service("max_attempts: 1");
  start_monitor("--database '" + at_ports(database, {proxy.port()}) + "'");
  put("A", "0");
  ASSERT_TRUE(becomes(effects_query, "0"));
  proxy.cut(Proxy::Moment::before_commit);
  put("A", "1");
  ASSERT_TRUE(becomes(effects_query, "0,1"));
  proxy.cut(Proxy::Moment::after_commit);
  put("A", "2 3");
  ASSERT_TRUE(becomes(effects_query, "0,1,2,3"));
  EXPECT_EQ(runs(), "0,1,1,2,3");
  EXPECT_FALSE(proxy.armed());
  proxy.reset();
  put("A", "4");
  EXPECT_TRUE(becomes(effects_query, "0,1,2,3,4"));
}

TEST_P(Apart, Apply_ReplacesTheProcesses_AndLetsTheirTransactionsFinish) {
  define_service();
  auto gate = close_gate();
  start_monitor();
  const pid_t old = pid_from();
  sql("DELETE FROM effect");
  put("A", "gate=1 next");
  ASSERT_TRUE(blocked());
  EXPECT_THAT(ok("tpmon apply"), HasSubstr("service WORK: its processes are replaced"));
  gate.reset();
  EXPECT_TRUE(becomes(effects_query, "gate=1,next"));
  EXPECT_TRUE(ends(old));
  EXPECT_NE(pid_from(), old);
  EXPECT_EQ(runs(), "pid,gate=1,next,pid");
}

TEST_P(Apart, TheRate_TheTrace_AndTheMetrics_CountItsCalls) {
  define_service("rate: 1/h");
  ok("echo 'ALTER QMGR ACTVTRC(ON)' | tpmon runmqsc");
  sql("SELECT dbq.put_many('A', '{reply=one,two,three}', reply_to => 'OUT')");
  const std::string port = std::to_string(listen_on_loopback().second);
  Process& monitor = start_monitor("--metrics " + port);
  EXPECT_TRUE(is_blocked_by("has used up its rate"));
  EXPECT_EQ(effects(), "reply=one");
  EXPECT_THAT(ok("python3 -c 'import urllib.request as u; print(u.urlopen(\"http://127.0.0.1:" + port +
                 "/metrics\").read())'"),
              testing::ContainsRegex("processed_total.queue=.A.,service=.WORK.. 1"));
  monitor.end(SIGTERM);
  EXPECT_EQ(ok("tpmon amqsact -a WORK | grep -oE 'MQXF_(GET|PUT|CMIT)' | xargs"), "MQXF_GET MQXF_PUT MQXF_CMIT\n");
}

TEST_P(Handlers, AHandlerThatEndsItsTransaction_IsCaught_AndItsBatchIsKept) {
  define_service("batch: 100");
  start_monitor();
  for (const char* ending :
       {"COMMIT", "COMMIT AND CHAIN", "ROLLBACK", "ROLLBACK AND CHAIN", "ROLLBACK; BEGIN READ WRITE"}) {
    sql("DELETE FROM effect");
    sql("SELECT dbq.put_many('A', ARRAY['1', '2', 'sql=' || $1 || '+note=after', '3'])", {ending});
    ASSERT_TRUE(state_becomes("A", "reading, depth", "stopped|2")) << ending;
    EXPECT_THAT(state("A", "stop_reason"), HasSubstr("the handler tried to commit or roll back by itself"));
    ok("eedbqskip -q A -s one; eedbqstart -q A");
    EXPECT_TRUE(becomes(effects_query, "1,2,3")) << ending;
  }
}

TEST_P(Handlers, ASavepointWorks_AndASwallowedErrorIsARollback) {
  define_service("batch: 9, max_attempts: 1", "on_rollback_limit: dead_letter");
  put("A", "1 nest swallow 2");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "1,nest,2");
  EXPECT_THAT(sql(dead), testing::StartsWith("swallow|rollback_limit|the handler caught a SQL error"));
}

TEST_P(Handlers, AnErrorNamesALineOfTheService_AndNeverOneOfTheLibrary) {
  define_service("max_attempts: 1", "on_rollback_limit: dead_letter");
  put("A", "rollback put-number number-reply");
  ok("tpmon run --until-empty");
  const auto error_of = [&](const char* body) {
    return sql(fmt::format("SELECT error FROM dbq.dead_letters WHERE body = '{}'", body));
  };
  const std::string place = R"( \(probe\.(py|cjs):[0-9]+\)$)";
  EXPECT_THAT(error_of("rollback"), testing::ContainsRegex("no luck" + place));
  EXPECT_THAT(error_of("put-number"), testing::ContainsRegex("not (int|number)" + place));
  EXPECT_THAT(error_of("number-reply"),
              testing::ContainsRegex("the handler's result must be .* not (int|number)$"));
}

TEST_P(Handlers, OneProcess_HasManyMessagesInFlight) {
  define_service("max_transactions: 30", "ordering: key");
  auto gate = close_gate();
  start_monitor();
  sql("SELECT dbq.put('A', 'gate=1+pid', key => n) FROM generate_series(1, 40) n");
  EXPECT_TRUE(blocked(30));
  gate.reset();
  EXPECT_TRUE(becomes("SELECT count(*), count(DISTINCT body) FROM effect WHERE body LIKE 'pid %'", "40|1"));
}

// It has a server of its own, to crash.
TEST_P(Crashes, OnlyTheMessageWhoseSessionWasEnded_IsASuspect) {
  define_apart(probes.at(GetParam()), "", "history: 1d");
  start_monitor();
  auto gate = close_gate();
  put("A", "gate=1");
  ASSERT_TRUE(blocked());
  Session victim(database);
  kill(std::stoi(victim("SELECT pg_backend_pid()")), SIGKILL);
  ASSERT_TRUE(eventually([&] { return !sql.error_of("SELECT").empty(); }));
  server.recover();
  sql = Session(database);
  ASSERT_TRUE(becomes("SELECT outcome, attempt FROM dbq.history", "processed|1"));
  sql("SELECT dbq.put('A', 'sql=SELECT pg_terminate_backend(pg_backend_pid())')");
  EXPECT_TRUE(state_becomes("A", "strpos(stop_reason, 'its database session was lost 3 times') > 0", "t"));
}

using ModuleApart = ApartSystem;

TEST_F(ModuleApart, ChainedCommitsAndRollbacks_AndCalls_WorkAsInTheWorker) {
  define_apart(probes.at("module"), "max_attempts: 1", "on_rollback_limit: dead_letter");
  put("A", "commit+note=then keep+note=kept kill call=MORE:reply=hi commit+segv last");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "failed after its chained commit"));
  EXPECT_EQ(transactions(), "commit+note=then,then,kept,call=MORE:reply=hi reply=hi got hi,commit+segv");
  EXPECT_EQ(sql("SELECT body FROM dbq.dead_letters ORDER BY at"), "keep+note=kept,kill");
}

TEST_F(ModuleApart, TheTimeLimit_AfterAChainedCommit_IsAFault) {
  define_apart(probes.at("module"), "timeout: 3s");
  put("A", "commit+note=lost+hang next");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "will not run again: it ran past its time limit of 3s"));
  EXPECT_EQ(effects(), "commit+note=lost+hang");
}

TEST_F(ModuleApart, Cobol_RunsInParallel) {
  sql("CREATE TABLE account (id int, balance bigint); INSERT INTO account VALUES (7, 0)");
  define(
      "groups:\n  G: {queues: [A], ordering: key, service: {module: deposit.so, entry: DEPOSIT, processes: 4}}\n"
      "  U: {access: user, queues: [LEDGER]}");
  start_monitor();
  Session holder(database);
  holder("BEGIN; LOCK account");
  sql("SELECT dbq.put('A', '0000000700000010', key => n) FROM generate_series(1, 20) n");
  EXPECT_TRUE(blocked(4));
  holder("COMMIT");
  EXPECT_TRUE(becomes("SELECT balance FROM account", "200"));
}

TEST_F(ModuleApart, Apply_LoadsTheModuleThatIsNowInItsPlace) {
  const auto build = [&](const std::string& version) {
    write("v.c", "#include <tpmon/ee.h>\nvoid v(char *i, EEULONG *n, char *out, EEULONG *length) { *out = '" +
                     version + "'; *length = 1; }");
    ok("gcc -shared -fPIC -I '" SOURCE_DIR "/services/include' -o new.so v.c; mv new.so v.so");
  };
  build("1");
  define_apart("module: ./v.so, entry: v, processes: 2");
  start_monitor();
  EXPECT_EQ(ok("echo x | tpmon call -q A"), "1\n");
  build("2");
  ok("tpmon apply");
  EXPECT_TRUE(eventually([&] { return ok("echo x | tpmon call -q A") == "2\n"; }));
  EXPECT_THAT(run("echo broken >new.so; mv new.so v.so; tpmon apply"), Exits(2, "v.so"));
  EXPECT_EQ(ok("echo x | tpmon call -q A"), "2\n");
}

}  // namespace
}  // namespace tpmon::test
