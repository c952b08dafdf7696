#include "tests/support/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/descriptor.hpp"

namespace tpmon::test {

bool eventually(const std::function<bool()>& condition) {
  static const char* const patience_s = std::getenv("TPMON_TEST_PATIENCE");
  const auto started = std::chrono::steady_clock::now();
  while (!condition()) {
    const auto waited = std::chrono::steady_clock::now() - started;
    if (waited > std::chrono::seconds(patience_s == nullptr ? 120 : std::stoi(patience_s))) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2) + waited / 50);
  }
  return true;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::filesystem::path make_temporary_directory() {
  std::string pattern = std::filesystem::temp_directory_path() / "tpmon-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_system("cannot make " + pattern);
  return pattern;
}

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "status " << finished.status << "\nout: " << finished.out.substr(0, 2000)
                << "\nerr: " << finished.err.substr(0, 4000);
}

Process::Process(const std::string& command, const std::filesystem::path& directory, const std::string& database) {
  static std::atomic<int> count = 0;
  output_ = directory / fmt::format(".process-{}", ++count);
  const std::string script = fmt::format(
      "cd '{}' || exit; exec </dev/null >'{}.out' 2>'{}.err'; unset TPMON_CONFIG; export TPMON_DATABASE='{}' "
      "PATH=${{TPMON_BIN:-'{}/bin'}}:$PATH\n{}",
      directory.string(), output_.string(), output_.string(), database, BUILD_DIR, command);
  pid_ = fork();
  if (pid_ < 0) fail_system("cannot fork");
  // On both sides, so that the group exists before either goes on.
  setpgid(pid_, pid_);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  closefrom(STDERR_FILENO + 1);
  execl("/bin/bash", "bash", "-c", script.c_str(), nullptr);
  _exit(127);
}

Process::~Process() {
  if (running()) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  for (const char* stream : {".out", ".err"}) unlink((output_.string() + stream).c_str());
}

pid_t Process::child() const {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    pid_t parent = 0;
    std::string name;
    std::string state;
    std::istringstream(read_file(entry.path() / "stat")) >> pid >> name >> state >> parent;
    if (parent == pid_ && state != "Z" && name != "(tpmon-gateway)") return pid;
  }
  return 0;
}

bool Process::logs(const std::string& text) const {
  return eventually([&] { return err().find(text) != std::string::npos; });
}

bool Process::running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return !status_;
}

Finished Process::wait() {
  EXPECT_TRUE(eventually([&] { return !running(); })) << "the process did not end: " << err();
  return {status_.value_or(-1), read_file(output_.string() + ".out"), err()};
}

Finished Process::end(int signal) {
  if (running()) kill(pid_, signal);
  return wait();
}

}  // namespace tpmon::test
