// tpmon top, in a pipe and on a real terminal.

#include <nlohmann/json.hpp>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Top : public System {
 protected:
  void SetUp() override {
    define_probe("", "", "rules: {rollback_retry_count: 1}");
    start_monitor();
    put("B", "rollback behind");
    ASSERT_TRUE(state_becomes("B", "reading", "stopped"));
  }
};

TEST_F(Top, InAPipe_GivesOneViewWithTheTroubleFirstAndTheRates) {
  EXPECT_THAT(
      ok("tpmon top --interval 0.1"),
      testing::ContainsRegex(
          "1 monitor, 2 waiting, 0 dead letters\n\nQUEUE .*\nB +2 .*stopped: .*\n  remedy: .*eedbqskip -q B"));
  const auto writer = spawn("while echo x; do sleep 0.01; done | tee >(tpmon put -q OUT) | tpmon put -q A");
  EXPECT_TRUE(eventually([&] {
    const auto queues = nlohmann::json::parse(ok("tpmon top --interval 0.3 --json"))["queues"];
    return queues[1]["queue"] == "A" && queues[1]["out_per_s"] > 0 && queues[2]["in_per_s"] > 0 &&
           queues[2]["out_per_s"] == 0;
  }));
}

TEST_F(Top, OnATerminal_FollowsChanges_OutlivesALostConnection_AndPutsTheScreenBack) {
  const auto server = spawn("exec tmux -D -f /dev/null -S terminal");
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(directory / "terminal"); }));
  ok("tmux -S terminal new -d -x 100 -y 7 'echo before; tpmon top --interval 0.1; echo status $?; cat'");
  const auto shows = [&](const std::string& text) {
    return eventually([&] { return ok("tmux -S terminal capture-pane -p").find(text) != std::string::npos; });
  };
  EXPECT_TRUE(shows("stopped: message 1 rolled back"));
  EXPECT_TRUE(shows("and 3 more"));
  ok("tmux -S terminal resize-window -x 80 -y 24");
  EXPECT_TRUE(shows("eedbqskip -q B -s one -n 1"));
  EXPECT_EQ(sql("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = current_database()"
                " AND application_name = 'tpmon' AND pid <> pg_backend_pid()"),
            "1");
  ok("eedbqskip -q B; eedbqstart -q B");
  EXPECT_TRUE(shows("0 waiting, 1 dead letter"));
  ok("tmux -S terminal send-keys q");
  EXPECT_TRUE(shows("before\nstatus 0"));
}

}  // namespace
}  // namespace tpmon::test
