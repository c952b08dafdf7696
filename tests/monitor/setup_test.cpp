// init, check, apply, db, start, stop and status.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class SettingUp : public System {
 protected:
  SettingUp() : System(Server::shared()) {}
};

TEST_F(SettingUp, InitPutRunGet_WorkOnTheEmbeddedDatabaseWithNoOtherStep) {
  const std::filesystem::path awkward = directory / ("a, b'c " + std::string(100, 'd'));
  const Janitor awkward_janitor(awkward);
  for (const auto& place : {directory, awkward}) {
    EXPECT_EQ(
        ok(fmt::format("unset TPMON_DATABASE; tpmon init \"{0}\" >/dev/null; cd \"{0}\"\n"
                       "for i in 1 2; do echo world | tpmon put -q HELLO --reply-to REPLY >/dev/null & done; wait\n"
                       "tpmon db stop; tpmon run --until-empty; tpmon get -q REPLY\n"
                       "psql \"$(tpmon db url)\" -Atc 'SHOW listen_addresses' -c 'SHOW fsync'\n"
                       "tpmon db psql -At -c 'SELECT count(*) FROM hello.greeted'; tpmon db stop; tpmon db stop",
                       place.string())),
        "The embedded database has stopped.\nHello, world!\nHello, world!\n\non\n2\n"
        "The embedded database has stopped.\nThe embedded database was not running.\n");
  }
  EXPECT_THAT(run("tpmon init"), Exits(1, "already exists"));
  EXPECT_THAT(ok("stat -c '%a %u' tpmon-data"), testing::MatchesRegex("700 [1-9][0-9]*\n"));
}

TEST_F(SettingUp, TheFlagBeatsTheEnvironmentWhichBeatsTheFile) {
  define("database: host=/nowhere\ngroups: {G: {access: user, queues: [A]}}");
  EXPECT_THAT(run("tpmon status --database 'host=/nowhere password=secret'"),
              testing::AllOf(Exits(75, "cannot reach the database"), Not(Exits(75, "secret"))));
  EXPECT_THAT(run("TPMON_DATABASE= tpmon run --until-empty"), Exits(75, "cannot reach the database"));
  EXPECT_THAT(run("rm tpmon.yaml; eedbqls"), Exits(0, "A "));
  EXPECT_THAT(run("TPMON_DATABASE= tpmon put -q A"), Exits(2, "no database is named"));
  EXPECT_THAT(run("tpmon put -q A --database ''"), Exits(2, "--database is empty"));
  EXPECT_THAT(run("tpmon status --database \"$TPMON_DATABASE&dbname=none\""), Exits(1, "\"none\" does not exist"));
  EXPECT_THAT(run("tpmon status --database \"$TPMON_DATABASE&dbname=postgres\""), Exits(1, "has no tpmon queues"));
}

TEST_F(SettingUp, Check_NeedsNoDatabaseAndConverts) {
  write("a.def",
        "\xef\xbb\xbf"
        "dbqgrpdef -d G -k 1 -u user\r\ndbqdef -q A -d G -n PG -l 5");
  EXPECT_THAT(ok("unset TPMON_DATABASE; tpmon check --config a.def --print yaml >b.YML; TPMON_CONFIG=b.YML tpmon "
                 "check --print def"),
              HasSubstr("dbqdef -q A -d G -n PG -l 5\n"));
  write("tpmon.yaml", "groups: {G: {queues: [a]}}");
  const Finished end = run("tpmon check --json");
  EXPECT_THAT(end, Exits(2, "tpmon.yaml:1: error: a queue's name is upper case"));
  EXPECT_EQ(nlohmann::json::parse(end.out)["errors"][0]["line"], 1);
  EXPECT_THAT(run("tpmon check --config /dev/zero"), Exits(2, "larger than 16 MiB"));
}

TEST_F(SettingUp, ADryRun_ChangesNothingAndASecondApplyFindsNothingToDo) {
  write("tpmon.yaml", "groups: {G: {access: user, queues: [A]}}");
  EXPECT_THAT(ok("tpmon apply --dry-run"), HasSubstr("queue A: added"));
  EXPECT_EQ(sql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'dbq%'"), "0");
  EXPECT_THAT(run("tpmon run --no-apply"), Exits(1, "has no tpmon queues"));
  ok("tpmon apply & first=$!; tpmon apply; wait $first");
  EXPECT_EQ(ok("tpmon apply"), "The catalog already matches the definitions.\n");
}

TEST_F(SettingUp, RemovingAQueue_DropsNothingAndDefiningItAgainRestoresIt) {
  const std::string both = "groups: {G: {access: user, queues: [A, B]}}";
  define(both);
  put("B", "kept");
  define("groups: {G: {access: user, queues: [A]}}");
  EXPECT_EQ(state("B", "depth, blocked_reason"), "1|it is no longer in the definitions");
  EXPECT_THAT(run("echo x | tpmon put -q B"), Exits(1, "no longer in the definitions"));
  define(both);
  EXPECT_EQ(ok("echo x | tpmon put -q B >/dev/null; tpmon get -q B"), "kept\nx\n");
}

TEST_F(SettingUp, AGroupsQueuesCannotChange_WhileItHoldsOrIsBeingPutKeyedMessages) {
  define("groups: {G: {access: user, partitions: 2}}");
  write("tpmon.yaml", "groups: {G: {access: user, partitions: 3}}");
  sql("BEGIN; SELECT dbq.put_group('G', 'x', key => 'k')");
  EXPECT_EQ(run("tpmon apply").status, 75);
  sql("COMMIT");
  EXPECT_THAT(run("tpmon apply"), Exits(1, "while it holds keyed messages"));
  ok("tpmon get -q G_1; tpmon get -q G_2; tpmon apply");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.queues"), "3");
}

TEST_F(SettingUp, Apply_AddsQueuesAndServicesAndChangesLimitsUnderARunningMonitor) {
  define("name: TEST\ngroups: {WORK: {queues: [A], capacity: 1, service: {module: libprobe.so, entry: probe}}}");
  start_monitor();
  define_probe("batch: 3");
  put("A", "a b c");
  ASSERT_TRUE(becomes(effects_query, "a,b,c"));
  put("B", "d");
  ASSERT_TRUE(becomes(effects_query, "a,b,c,d"));
  EXPECT_EQ(transactions(), "a b c,d");

  write("tpmon.yaml", "name: TEST\nthreads: 77\ngroups: {WORK: {queues: [A], service: {sql: later}}}");
  EXPECT_THAT(run("tpmon apply"), testing::AllOf(Exits(0, "function later does not exist"),
                                                 Exits(0, "threads until it is started again")));
  put("A", "e");
  ASSERT_TRUE(state_becomes("A", "blocked_reason LIKE '%function later does not exist%'", "t"));
  sql("CREATE FUNCTION later(text) RETURNS int RETURN 1");
  EXPECT_TRUE(state_becomes("A", "depth", "0"));
}

TEST_F(SettingUp, ANewModule_NeedsAStart) {
  const auto with = [&](const std::string& module) {
    write("tpmon.yaml", "groups: {WORK: {queues: [A], service: {module: " + module + ", entry: probe}}}");
  };
  define_probe();
  with("libprobe.so");
  start_monitor();
  with("typo.so");
  EXPECT_THAT(run("tpmon start --no-apply"), Exits(2, "typo.so"));
  ok("cp libprobe.so other.so");
  with("other.so");
  EXPECT_THAT(run("tpmon apply"), Exits(0, "a new module or entry only when it is started again"));
}

TEST_F(SettingUp, ABrokenStandardError_ChangesNoExitStatus) {
  define("groups: {G: {access: user, queues: [A]}}");
  for (const std::string broken : {" 2>/dev/full", " 2>&-"}) {
    EXPECT_EQ(run("tpmon nonsense" + broken).status, 2);
    EXPECT_EQ(run("eedbqls -q NOPE" + broken).status, 1);
    EXPECT_EQ(run("tpmon run --until-empty --progress" + broken).status, 0);
  }
  put("A", "kept");
  EXPECT_THAT(run("tpmon get -q A >&-"), Exits(1, "cannot write the output"));
  EXPECT_EQ(state("A", "depth"), "1");
}

TEST_F(SettingUp, ASetupScript_RunsWhenItChangesAndFailsWhole) {
  write("s.sql", "INSERT INTO effect (body) VALUES ('one');");
  define("setup: s.sql\ngroups: {G: {access: user, queues: [A]}}");
  ok("tpmon apply");
  write("s.sql", "INSERT INTO effect (body) VALUES ('two'); COMMIT; SELECT 1;");
  EXPECT_THAT(run("tpmon apply"), Exits(2, "s.sql"));
  write("s.sql", "-- éééééééééééé\r\nSELEC 1;\r\nSELECT 2;\r\nSELECT 3;");
  EXPECT_THAT(run("tpmon apply"), Exits(2, "s.sql:2: syntax error"));
  write("s.sql", "SELECT 1;\nCREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$\n  SELECT nothing\n$$;");
  EXPECT_THAT(run("tpmon apply"), Exits(2, "s.sql:3: column"));
  EXPECT_EQ(effects(), "one");
}

TEST_F(SettingUp, ANewerFormat_IsRefused) {
  define_probe();
  sql("UPDATE dbq_store.manager SET format_version = 99");
  EXPECT_THAT(run("tpmon apply"), Exits(1, "the database is in format 99"));
  EXPECT_THAT(run("eedbqls"), Exits(1, "the database is in format 99"));
}

TEST_F(SettingUp, StartStatusAndStop) {
  define_probe();
  const auto first = nlohmann::json::parse(ok("tpmon start --json"));
  const auto second = nlohmann::json::parse(ok("tpmon start --json --no-apply --log second.log"));
  const auto status = nlohmann::json::parse(ok("tpmon status --json"));
  EXPECT_EQ(status["monitors"].size(), 2U);
  EXPECT_EQ(status["monitors"][0]["modules"][0]["sha256"], ok("sha256sum libprobe.so").substr(0, 64));
  EXPECT_THAT(run("tpmon stop --instance " + first["instance"].dump()), Exits(0, "has ended"));
  put("A", "a");
  EXPECT_THAT(run("tpmon stop"), Exits(0, "instance " + second["instance"].dump() + ", has ended"));
  EXPECT_EQ(effects(), "a");
  EXPECT_THAT(read_file(directory / "second.log"), HasSubstr("ended normally"));
  EXPECT_THAT(run("tpmon stop"), Exits(0, "No monitor is running"));
}

}  // namespace
}  // namespace tpmon::test
