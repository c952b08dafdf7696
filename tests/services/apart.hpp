#pragma once

// A system whose probe service runs in other processes.

#include <fmt/core.h>

#include "tests/support/keyed_system.hpp"

namespace tpmon::test {

class ApartSystem : public KeyedSystem {
 protected:
  ApartSystem() = default;
  explicit ApartSystem(Server& server) : KeyedSystem(server) {}

  void SetUp() override {
    std::filesystem::create_directory_symlink(BUILD_DIR "/clients/node_modules", directory / "node_modules");
    for (const char* probe : {"probe.py", "probe.cjs"})
      std::filesystem::copy(std::filesystem::path(SOURCE_DIR "/tests/modules") / probe, directory);
  }

  // Queue A has that code. B's service is in the worker. The other arguments are YAML for A's service and its
  // group.
  void define_apart(const std::string& code, const std::string& service = "", const std::string& group = "") {
    define(
        fmt::format("name: TEST\ngroups:\n  WORK: {{queues: [A], service: {{{}, backoff: 1ms, {}}}, {}}}\n"
                    "  MORE: {{queues: [B], service: {{module: libprobe.so, entry: probe}}}}\n"
                    "  USER: {{access: user, queues: {{OUT: {{}}, SMALL: {{capacity: 2}}}}}}\n",
                    code, service, group));
  }

  // Serves one message with that step, and returns the pid that it has noted.
  pid_t pid_from(const std::string& step = "pid") {
    sql("DELETE FROM effect WHERE body LIKE 'pid %'");
    put("A", step);
    EXPECT_TRUE(becomes("SELECT count(*) FROM effect WHERE body LIKE 'pid %'", "1"));
    return std::stoi(sql("SELECT substr(body, 5) FROM effect WHERE body LIKE 'pid %'"));
  }
  [[nodiscard]] static bool ends(pid_t pid) {
    return eventually([&] {
      const std::string state = read_file(fmt::format("/proc/{}/stat", pid));
      return state.empty() || state.find(") Z ") != std::string::npos;
    });
  }
  testing::AssertionResult is_blocked_by(const std::string& cause) {
    return state_becomes("A", "strpos(blocked_reason, $$" + cause + "$$) > 0", "t")
           << state("A", "blocked_reason, stop_reason");
  }

  static constexpr const char* dead = "SELECT body, reason, error FROM dbq.dead_letters ORDER BY at";
};

}  // namespace tpmon::test
