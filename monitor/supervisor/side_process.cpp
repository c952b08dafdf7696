#include "monitor/supervisor/side_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <thread>

#include "base/log.hpp"
#include "monitor/supervisor/child.hpp"
#include "monitor/supervisor/death.hpp"

namespace tpmon::supervisor {

SideProcess::~SideProcess() {
  if (pid_ == 0) return;
  kill(pid_, leave_signal);
  for (const auto deadline = Clock::now() + std::chrono::seconds(3); Clock::now() < deadline;) {
    if (reap()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SideProcess::reap() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return false;
  if (status != 0) log(event::side_died, "the {} {}; its clients must connect again", name_, describe_exit(status));
  pid_ = 0;
  return true;
}

bool SideProcess::keep() {
  if (runs()) return true;
  if (Clock::now() < not_before_) return false;
  not_before_ = Clock::now() + std::chrono::seconds(1);
  sigset_t orders{};
  for (const int signal : {end_request_signal, leave_signal, SIGTERM, SIGINT}) sigaddset(&orders, signal);
  sigset_t before{};
  sigprocmask(SIG_BLOCK, &orders, &before);
  pid_ = fork_child(name_);
  if (pid_ == 0) {
    prctl(PR_SET_NAME, ("tpmon-" + name_).c_str());
    // It must not unwind into the supervisor's frames.
    [&]() noexcept { main_(setup_); }();  // NOLINT(bugprone-exception-escape)
    _exit(0);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return true;
}

void SideProcess::tell_of_end_request() const {
  if (pid_ != 0) kill(pid_, end_request_signal);
}

}  // namespace tpmon::supervisor
