// The protocol of a service's processes, spoken by scripts and by the examples.

#include "apart.hpp"
#include "services/runtime/process/report.hpp"
#include "tests/support/proxy.hpp"

namespace tpmon::test {
namespace {

class Protocol : public ApartSystem {
 protected:
  void define_script(const std::string& script) {
    write("serve.sh", script);
    define_apart("command: [bash, serve.sh]", "max_attempts: 1", "history: 1d");
  }

  void start_script(const std::string& script) {
    if (monitor != nullptr) monitor->end(SIGTERM);
    write("serve.sh", script);
    monitor = &start_monitor();
  }

  // The SQL that the monitor sends for a message, to a process that does nothing with it.
  std::string opening() {
    define_script("echo ready 1 >&0; while read -r id sql; do echo \"$sql\" >next; mv next opening; done");
    monitor = &start_monitor();
    put("A", "mine other");
    EXPECT_TRUE(eventually([&] { return exists(directory / "opening"); }));
    return read_file(directory / "opening");
  }

  Process* monitor = nullptr;
};

TEST_F(Protocol, AProcessThatCannotStartOrSpeaksNonsense_BlocksItsQueue_AndChargesNothing) {
  const std::string ready = "echo ready 1 >&0; read -r id sql; ";
  const std::vector<std::array<std::string, 2>> rows{
      {"echo no module named fraud; exit 3",
       "exited with status 3 before it was ready; its last output: no module named fraud"},
      {"echo hello there >&0; sleep 600", "said 'hello there', which is not in the protocol"},
      {"(yes | tr -d '\\n') >&0", "said 'yyyy"},
      {ready + "echo oops >&2; echo $id maybe >&0; sleep 600",
       "a report that is not in the protocol; its last output: oops"},
      {ready + "echo $id committed >&0; sleep 600", "reported a commit, and the message is still on its queue"},
      {ready + "exit 4", "its process exited with status 4"}};
  define_script("");
  put("A", "only");
  for (const auto& [script, cause] : rows) {
    start_script(script);
    EXPECT_TRUE(is_blocked_by(cause));
  }
  start_script(
      "echo ready 1 >&0; while read -r id sql; do echo $id failed begin 0 28P01 - wrong password >&0; done");
  EXPECT_TRUE(is_blocked_by("wrong password"));
  start_script("test -e mended && exec /usr/bin/python3 probe.py");
  EXPECT_TRUE(is_blocked_by("exited with status 1"));
  write("mended", "");
  EXPECT_TRUE(becomes("SELECT outcome, attempt FROM dbq.history", "processed|1"));
}

TEST_F(Protocol, AFalseReportOfACommit_LetsNoMessagePass) {
  write("liar.py", R"(import os, tpmon._serve as library
honest = library.Server.report_on
def report_on(server, opening):
    if b"{37}" in opening and not os.path.exists("lied"):
        return os.mkdir("lied") or "committed"
    return honest(server, opening)
library.Server.report_on = report_on
import probe)");
  define_apart("command: [/usr/bin/python3, liar.py]");
  sql("SELECT dbq.put('A', n::text) FROM generate_series(1, 100) n");
  ok("tpmon run --until-empty; ls lied");
  EXPECT_EQ(effects(), sql("SELECT generate_series(1, 100)"));
}

TEST_F(Protocol, ANewVersionThatCannotStart_IsRefused_AndTheOldOneGoesOn) {
  define_apart("command: [/usr/bin/python3, probe.py]");
  start_monitor();
  const pid_t old = pid_from();
  EXPECT_THAT(run("echo 'def (' >>probe.py; tpmon apply"), Exits(1, "SyntaxError"));
  EXPECT_EQ(pid_from(), old);
}

TEST_F(Protocol, InNode_AQueryThatIsNotAwaited_OrAnUnknownOption_IsAnError) {
  define_apart("command: [node, probe.cjs]", "batch: 9, max_attempts: 1", "on_rollback_limit: dead_letter");
  Process& running = start_monitor();
  put("A", "1 forget misspell retry-why late");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_THAT(sql(dead),
              testing::ContainsRegex(
                  "forget.*await each one.*misspell.*the option delay.*retry-why.*Retry takes a number"));
  const auto gate = close_gate();
  put("A", "gate=1");
  ASSERT_TRUE(blocked());
  write("released", "");
  EXPECT_TRUE(running.logs("ran a query after it returned"));
  (*gate)("SELECT pg_advisory_unlock_all()");
  EXPECT_TRUE(becomes(effects_query, "1,late,gate=1"));
}

TEST_F(Protocol, ACommandThatIsNotThere_IsRefused) {
  const std::vector<std::array<std::string, 2>> rows{
      {"command: [nowhere]", "there is no program 'nowhere'"},
      {"command: python3 probe.py", "Write it as a list"},
      {"command: [./probe.py]", "there is no program './probe.py' that may be run"},
      {"command: [node], sql: f", "a service needs either"},
      {"command: []", "a service needs either"},
      {"sql: f, processes: 2", "a SQL service has no processes"}};
  for (const auto& [code, error] : rows) {
    write("tpmon.yaml", "groups: {G: {queues: [A], service: {" + code + "}}}");
    EXPECT_THAT(run("tpmon apply"), Exits(2, error)) << code;
  }
}

TEST_F(Protocol, ACommand_KeepsItsArgumentsInBothForms_AndOutOfTheDatabase) {
  write("serve.sh", "printf '[%s]' \"$@\" >next; mv next arguments");
  define_apart(R"(command: [bash, serve.sh, -c, -c, "a b, \"c\" $HOME", --secret=hunter2], processes: 1)");
  ok("tpmon check --print def >tpmon.def");
  EXPECT_EQ(ok("tpmon check --config tpmon.def --print yaml"), ok("tpmon check --print yaml"));
  start_monitor("--config tpmon.def");
  ASSERT_TRUE(eventually([&] { return exists(directory / "arguments"); }));
  EXPECT_EQ(read_file(directory / "arguments"), R"([-c][-c][a b, "c" $HOME][--secret=hunter2])");
  EXPECT_THAT(sql("SELECT settings FROM dbq_store.service") + ok("tpmon audit"), Not(HasSubstr("hunter2")));
}

TEST_F(Protocol, AToken_LetsAStrangerRemoveItsMessages_Once) {
  const std::string sound = opening();
  Session stranger(Server::as("guest", database));
  const auto error_of = [&](const std::string& statements) {
    const std::string error = stranger.error_of(statements);
    stranger("ROLLBACK");
    return error.substr(0, 5);
  };
  std::string forged = sound;
  EXPECT_EQ(error_of(forged.replace(forged.find("{1}"), 3, "{2}")), "42501");
  EXPECT_THAT(stranger(sound), HasSubstr(R"("A", "1")"));
  EXPECT_EQ(Session(database).error_of(sound).substr(0, 5), "40001");
  EXPECT_EQ(error_of("COMMIT"), "TP104");
  EXPECT_EQ(error_of(sound), "40001");
  EXPECT_EQ(state("A", "depth"), "2");
}

TEST_F(Protocol, AToken_IsVoid_AfterAReadStop_OrItsMonitorsEnd) {
  const std::string sound = opening();
  ok("eedbqstop -q A");
  EXPECT_THAT(Session(database).error_of(sound), HasSubstr("have changed since it was given out"));
  sql("UPDATE dbq_store.monitor SET ended_at = now()");
  EXPECT_THAT(Session(database).error_of(sound), HasSubstr("no running monitor"));
}

TEST_F(Protocol, TheRightToReply_EndsWithItsTransaction) {
  define_apart("command: [/usr/bin/python3, probe.py]");
  start_monitor();
  sql("SELECT dbq.put('A', $$sql=INSERT INTO effect (queue) VALUES (current_setting('dbq.requests'))$$, reply_to "
      "=> "
      "'OUT')");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  Session stranger(Server::as("guest", database));
  stranger("SELECT set_config('dbq.requests', $1, false)", {sql("SELECT queue FROM effect WHERE body IS NULL")});
  EXPECT_THAT(stranger.error_of("SELECT pg_current_xact_id(), dbq.send_replies('{forged}')"), HasSubstr("TP104"));
}

TEST_F(Protocol, TheJavaExample_Serves) {
  const Proxy proxy(Server::shared().socket());
  sql(read_file(SOURCE_DIR "/monitor/cli/starter/tables.sql"));
  define_apart("command: [java, -cp, /usr/share/java/postgresql.jar, '" SOURCE_DIR
               "/services/examples/Greeter.java']",
               "batch: 3");
  sql("SELECT dbq.put_many('A', '{ann,bob,nobody,東京}', reply_to => 'OUT')");
  EXPECT_EQ(ok("tpmon run --until-empty --database '" + at_ports(database, {proxy.port()}) + "'; tpmon get -q OUT"),
            "Hello, ann!\nHello, bob!\n{\"error\": \"nobody cannot be greeted\"}\nHello, 東京!\n");
  EXPECT_EQ(sql("SELECT count(*) FROM hello.greeted"), "3");
}

TEST_F(Protocol, TheOrmExample_SharesTheTransaction_AndPassesItsUnitTests) {
  const std::string examples = SOURCE_DIR "/services/examples";
  sql("CREATE TABLE account AS SELECT 'a' AS id, 100::bigint AS balance");
  define_apart("command: [/usr/bin/python3, -B, '" + examples + "/withdraw.py']", "batch: 3");
  ok(R"(printf '{"account": "%s", "amount": %s}\n' a 30 a 80 b 1 a 70 | tpmon put -q A --reply-to OUT)");
  EXPECT_EQ(ok("tpmon run --until-empty; tpmon get -q OUT"),
            "70\n{\"error\": \"not enough in the account\"}\n{\"error\": \"no such account\"}\n0\n");
  EXPECT_THAT(run(fmt::format("cd '{}'; PYTHONPATH=../python PGHOST='{}' PGUSER=app PGDATABASE={} /usr/bin/python3 "
                              "-B -m unittest test_withdraw",
                              examples, Server::shared().socket().parent_path().string(),
                              sql("SELECT current_database()"))),
              Exits(0, "Ran 3 tests"));
}

TEST(Report, GivesTheCauseAndItsMessage) {
  using services::Cause;
  const std::vector<std::tuple<std::string, Cause, std::optional<std::size_t>>> rows{
      {"failed handler 1 - - oops", Cause::rollback, 1},
      {"failed handler 2 TP100 - no", Cause::reject, 2},
      {"failed handler 0 TP101 5ms later", Cause::retry, 0},
      {"failed handler 0 TP103 -", Cause::hold, 0},
      {"failed handler 1 TP104 -", Cause::fault, 1},
      {"failed handler 0 40P01 - deadlock", Cause::contention, 0},
      {"failed handler 0 TP002 - full", Cause::unavailable, 0},
      {"failed handler 0 08006 - gone", Cause::disconnected, 0},
      {"failed begin 0 08006 - refused", Cause::unavailable, std::nullopt},
      {"failed begin 0 40001 - stale", Cause::contention, std::nullopt},
      {"failed commit 2 23505 - deferred", Cause::commit_error, std::nullopt}};
  for (const auto& [report, cause, message] : rows) {
    const auto failure = services::read_report(report, 3)
                             .value_or(services::Outcome{})
                             .failure.value_or(services::Failure{Cause::read_error});
    EXPECT_EQ(failure.cause, cause) << report;
    EXPECT_EQ(failure.message, message) << report;
  }
  for (const char* nonsense : {"", "done", "committed 3", "failed", "failed handler 3 - -", "failed handler -1 - -",
                               "failed lunch 0 - -", "failed handler 0 oops -"})
    EXPECT_FALSE(services::read_report(nonsense, 3)) << nonsense;
}

}  // namespace
}  // namespace tpmon::test
