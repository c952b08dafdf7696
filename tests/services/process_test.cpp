// What a service does to its process, and what signals do to the monitor, through the meddler module.

#include <libpq-fe.h>

#include <sstream>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class SharedProcess : public System {
 protected:
  void define_meddler(int threads) {
    define("threads: " + std::to_string(threads) +
           "\ngroups:\n  G: {queues: [A, B], service: {module: libmeddler.so, entry: meddler}}");
  }
  Process& start(const std::string& before = "") {
    monitor_ = spawn("umask 022; exec " + before + " tpmon run");
    EXPECT_TRUE(monitor_->logs("TPM00001-I"));
    return *monitor_;
  }
  bool reaches_gate() {
    return eventually([&] { return std::filesystem::exists(directory / "waiting"); });
  }
  void open_gate() { std::filesystem::remove(directory / "waiting"); }

 private:
  std::unique_ptr<Process> monitor_;
};

TEST_F(SharedProcess, AChildThatExitsCrashesOrReturns_LeavesNoMarkForALaterDeath) {
  define_meddler(1);
  // A forked child has only one of the threads, so at its exit the others' memory would look leaked.
  Process& monitor = start("env LSAN_OPTIONS=detect_leaks=0");
  put("A", "exit crash return throw");
  ASSERT_TRUE(becomes(effects_query, "exit 7,ABRT,exit 0,exit 1"));
  kill(monitor.child(), SIGKILL);
  ASSERT_TRUE(monitor.logs("with 0 messages in their services"));
  put("A", "return");
  EXPECT_TRUE(becomes(effects_query, "exit 7,ABRT,exit 0,exit 1,exit 0"));
}

TEST_F(SharedProcess, AChild_CannotUseOrEndTheTransaction) {
  define_meddler(1);
  put("A", "database");
  EXPECT_THAT(run("tpmon run --until-empty").err, Not(HasSubstr("trying again")));
  EXPECT_EQ(effects(), "exit 2, exit 2, exit 3");
}

TEST_F(SharedProcess, AChildThatOutlivesTheWorker_HoldsNoSessionOpen) {
  define_meddler(1);
  Process& monitor = start();
  put("A", "linger");
  ASSERT_TRUE(reaches_gate());
  const std::string backend = sql(
      "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '% service'");
  // With the supervisor gone too, there is no monitor to end the session.
  monitor.end(SIGKILL);
  EXPECT_TRUE(becomes("SELECT count(*) FROM pg_stat_activity WHERE pid = " + backend, "0"));
  std::filesystem::remove(directory / "stay");
}

TEST_F(SharedProcess, Helpers_GetOrdinarySignals_HoweverTheMonitorWasStarted) {
  define_meddler(1);
  start("env --ignore-signal=HUP,INT,CHLD");
  put("A", "helpers signal");
  ASSERT_TRUE(becomes(effects_query, "exit 0 exit 0 0 0,TERM INT HUP PIPE "));
  for (const char* way : {"fork", "spawn", "system", "popen"}) {
    std::string label;
    std::uint64_t blocked = ~0UL;
    std::uint64_t ignored = ~0UL;
    std::istringstream(read_file(directory / way)) >> std::hex >> label >> blocked >> label >> ignored;
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE})
      EXPECT_EQ((blocked | ignored) >> (signal - 1) & 1U, 0) << way << " and signal " << signal;
  }
}

TEST_F(SharedProcess, AThreadsSettings_DoNotReachAServiceBesideIt) {
  define_meddler(2);
  start();
  put("A", "meddle");
  ASSERT_TRUE(reaches_gate());
  put("B", "look");
  ASSERT_TRUE(becomes(effects_query, "home 18"));
  open_gate();
  EXPECT_TRUE(becomes(effects_query, "home 18,away 511 blocked rounding"));
}

TEST_F(SharedProcess, AThreadsSettings_DoNotReachTheNextServiceOnIt) {
  define_meddler(1);
  start();
  put("A", "meddle look");
  ASSERT_TRUE(reaches_gate());
  open_gate();
  EXPECT_TRUE(becomes(effects_query, "away 511 blocked rounding,home 18"));
}

TEST_F(SharedProcess, SigtermToTheWholeGroup_LetsTheServiceFinishUndisturbed) {
  define_meddler(1);
  Process& monitor = start();
  put("A", "sleep");
  ASSERT_TRUE(reaches_gate());
  monitor.signal(SIGTERM);
  ASSERT_TRUE(monitor.logs("finishing the transactions in flight"));
  open_gate();
  EXPECT_EQ(monitor.wait().status, 0);
  EXPECT_EQ(effects(), "slept");
}

TEST_F(SharedProcess, Sighup_EndsNoProcessOfTheMonitor) {
  define_meddler(1);
  Process& monitor = start();
  monitor.signal(SIGHUP);
  put("A", "look");
  EXPECT_TRUE(becomes(effects_query, "home 18"));
  ok("tpmon stop");
  EXPECT_THAT(monitor.wait(), Exits(0, "ended normally"));
  EXPECT_THAT(monitor.err(), Not(testing::ContainsRegex("SIGHUP|then leaving")));
}

TEST_F(SharedProcess, Sighup_DoesNotEndTheWaitForTheDatabase) {
  define_meddler(1);
  const std::string port = sql("SHOW port");
  const std::string sockets = Server::shared().socket().parent_path();
  const auto monitor = spawn("TPMON_DATABASE=\"host=$PWD/later user=" + sql("SELECT user") + " port=" + port +
                             " dbname=" + sql("SELECT current_database()") + "\" exec tpmon run");
  ASSERT_TRUE(monitor->logs("trying again"));
  monitor->signal(SIGHUP);
  std::filesystem::create_directory_symlink(sockets, directory / "later");
  ASSERT_TRUE(monitor->logs("TPM00001-I"));
  put("A", "return");
  EXPECT_TRUE(becomes(effects_query, "exit 0"));
}

}  // namespace
}  // namespace tpmon::test
