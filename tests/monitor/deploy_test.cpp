// What apply, start and stop change, and what they leave as it was.

#include <fmt/core.h>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Deploy : public System {
 protected:
  // A folder with definitions whose service replies with the folder's name.
  void write_version(const std::string& name, const std::string& more = "") {
    std::filesystem::create_directory(directory / name);
    write(name + "/fee.sql",
          "CREATE OR REPLACE FUNCTION fee(text) RETURNS text LANGUAGE sql RETURN '" + name + "'");
    write(
        name + "/tpmon.yaml",
        "setup: [fee.sql]\ngroups:\n  G: {queues: [Q], service: {sql: fee}}\n  R: {access: user, queues: [OUT]}\n" +
            more);
  }
  [[nodiscard]] Finished serve(const std::string& version, const std::string& flags = "") const {
    return run("tpmon run --until-empty --config " + version + "/tpmon.yaml " + flags);
  }
  std::string in_force() {
    return sql("SELECT fee('x'), (SELECT string_agg(queue, ' ' ORDER BY queue) FROM dbq.queues)");
  }
};

TEST_F(Deploy, AStartWithFilesThatWereReplaced_IsRefused_ButApplyGoesBack) {
  write_version("old");
  write_version("new", "  N: {access: user, queues: [ADDED]}\n");
  ASSERT_EQ(serve("old").status + serve("new").status, 0);
  ok("touch old/*");
  EXPECT_THAT(serve("old"), Exits(1, "older than those applied from"));
  EXPECT_EQ(serve("old", "--no-apply").status, 0);
  ok("cp -r new copy");
  EXPECT_EQ(serve("copy").status, 0);
  EXPECT_EQ(in_force(), "new|ADDED OUT Q");

  ok("tpmon apply --config old/tpmon.yaml");
  EXPECT_EQ(in_force(), "old|OUT Q");
  EXPECT_THAT(serve("new"), Exits(1, "older than"));
}

TEST_F(Deploy, FilesThatWereNeverApplied_AreJudgedByTheirAge_AndThoseEditedInPlaceAreMeant) {
  write_version("old");
  write_version("new");
  ok("touch -d '1 day ago' old/*");
  ASSERT_EQ(serve("new").status, 0);
  EXPECT_THAT(serve("old"), Exits(1, "older than"));
  ok("cp -p old/* new");
  EXPECT_EQ(serve("new").status, 0);
  EXPECT_EQ(in_force(), "old|OUT Q");
}

TEST_F(Deploy, ARefusedStartOrApply_ChangesNothing) {
  write_version("old");
  ASSERT_EQ(serve("old").status, 0);
  ok("mkdir next; cp libprobe.so next");
  for (const auto& [service, cause] : std::vector<std::pair<std::string, std::string>>{
           {"sql: missing", "function missing does not exist"},
           {"sql: fee, role: nobody_here", "role nobody_here does not exist"},
           {"module: missing.so, entry: probe", "cannot load module"},
           {"module: libprobe.so, entry: missing", "there is no entry missing"}}) {
    write_version("next", "  N: {queues: [ADDED], service: {" + service + "}}\n");
    EXPECT_THAT(serve("next"), Exits(2, cause));
    if (service.starts_with("module")) {
      EXPECT_THAT(run("tpmon apply --config next/tpmon.yaml"), Exits(2, cause));
    }
    EXPECT_EQ(in_force(), "old|OUT Q") << service;
  }
}

TEST_F(Deploy, Apply_BringsBackAServicesFunction_AndItsOwn) {
  write("table.sql", "CREATE TABLE once (fee integer)");
  write("fee.sql", "create function public.fee (text) returns text language sql return 'back'");
  define("setup: [table.sql, fee.sql]\ngroups: {G: {queues: [Q], service: {sql: fee}}}");
  sql("DROP FUNCTION fee, dbq.put_many, dbq_store.admit; DROP VIEW dbq.jobs");
  EXPECT_EQ(ok("tpmon apply"), "schema: functions updated\nsetup script fee.sql: run\n");
  EXPECT_EQ(sql("SELECT fee('x'), dbq.put_many('Q', '{a}'::text[]), (SELECT count(*) FROM dbq.jobs)"), "back|1|0");
  EXPECT_THAT(ok("tpmon apply"), HasSubstr("already matches"));
}

TEST_F(Deploy, AFunctionThatAScriptGivesAResult_RepliesWithoutANewStart) {
  write("fee.sql", "CREATE FUNCTION fee(text) RETURNS void LANGUAGE sql AS ''");
  define("setup: [fee.sql]\ngroups: {G: {queues: [Q], service: {sql: fee}}, R: {access: user, queues: [OUT]}}");
  start_monitor();
  ok("echo x | tpmon put -q Q --reply-to OUT; tpmon drain -q Q");
  write("fee.sql", "DROP FUNCTION fee; CREATE FUNCTION fee(text) RETURNS text LANGUAGE sql RETURN 'answer'");
  EXPECT_EQ(ok("{ tpmon apply; echo x | tpmon put -q Q --reply-to OUT; } >&2; tpmon get -q OUT --wait 60"),
            "answer\n");
}

TEST_F(Deploy, WhileASetupScriptRuns_NoPutWaits) {
  define("groups: {G: {access: user, partitions: 2}}");
  write("slow.sql",
        "SET lock_timeout = 0; SELECT pg_advisory_xact_lock_shared(1); SELECT dbq.put_group('NEW', 'seed')");
  write("tpmon.yaml",
        "setup: [slow.sql]\ngroups: {G: {access: user, partitions: 3}, NEW: {access: user, queues: [N]}}");
  auto gate = close_gate();
  const auto applying = spawn("tpmon apply");
  ASSERT_TRUE(blocked());
  sql("SET lock_timeout = '100ms'; SELECT dbq.put('G_1', 'x'), dbq.put_group('G', 'y')");
  sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT dbq.put_group('G', 'z'); COMMIT");
  gate.reset();
  EXPECT_EQ(applying->wait().status, 0);
  EXPECT_EQ(sql("SELECT count(*), sum(depth) FROM dbq.queues"), "4|4");
}

TEST_F(Deploy, AStopThatTimesOut_LetsClientsBackIn_AndCanBeCalledOff) {
  define_probe();
  const int port = listen_on_loopback().second;
  write("script", fmt::format("DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER(APP)\n"
                              "DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR)\n"
                              "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(APP) AUTHADD(CONNECT)\n"
                              "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUT)",
                              port));
  ok("tpmon runmqsc <script; eedbqstop -q A; echo held | tpmon put -q A");
  Process& monitor = start_monitor();
  const auto admitted = [&] {
    return run(fmt::format("echo x | tpmon put -q OUT --reconnect 0 --url amqp://127.0.0.1:{}/APP", port)).status ==
           0;
  };
  const auto stopping = spawn("tpmon stop --wait 600");
  ASSERT_TRUE(eventually([&] { return !admitted(); }));
  EXPECT_THAT(run("tpmon stop --wait 0"), Exits(75, "tpmon stop --cancel"));
  EXPECT_TRUE(eventually(admitted));

  EXPECT_THAT(run("tpmon stop --cancel"), Exits(0, "called off"));
  ASSERT_TRUE(monitor.logs("the end has been called off"));
  ok("eedbqstart -q A; tpmon drain -q A; echo more | tpmon put -q A; tpmon drain -q A");
  EXPECT_THAT(ok("tpmon status"), HasSubstr("running"));
  ok("tpmon stop");
  EXPECT_EQ(monitor.wait().status, 0);
}

TEST_F(Deploy, UntilEmptyAndDrain_WaitForMessagesThatAreDue) {
  define_probe();
  sql("SELECT dbq.put('A', 'due', delay => '1 us'), dbq.put('A', 'tomorrow', delay => '1 day')");
  Session promoter(database);
  promoter("BEGIN; SELECT dbq_store.promote(1)");
  EXPECT_THAT(run("tpmon drain -q A --wait 0"), Exits(75, "has not drained"));
  const auto monitor = spawn("exec tpmon run --until-empty");
  ASSERT_TRUE(
      becomes("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE '% end check'"
              " AND datname = current_database() AND state_change > backend_start + '0.5 s'",
              "1"));
  promoter("ROLLBACK");
  EXPECT_EQ(monitor->wait().status, 0);
  EXPECT_EQ(effects(), "due");
}

}  // namespace
}  // namespace tpmon::test
