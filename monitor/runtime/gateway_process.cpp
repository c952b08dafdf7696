#include "monitor/runtime/gateway_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <thread>

#include "monitor/runtime/child.hpp"
#include "monitor/runtime/death.hpp"
#include "monitor/runtime/log.hpp"

namespace tpmon::runtime {

GatewayProcess::~GatewayProcess() {
  if (pid_ == 0) return;
  kill(pid_, leave_signal);
  for (const auto deadline = Clock::now() + std::chrono::seconds(3); Clock::now() < deadline;) {
    if (reap()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool GatewayProcess::reap() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return false;
  if (status != 0)
    log(event::gateway_died, "the gateway {}; its clients must connect again", describe_exit(status));
  pid_ = 0;
  return true;
}

bool GatewayProcess::keep() {
  if (pid_ != 0 && !reap()) return true;
  if (Clock::now() < not_before_ || setup_.board.end_request != dbq::EndRequest::none) return false;
  not_before_ = Clock::now() + std::chrono::seconds(1);
  sigset_t orders{};
  for (const int signal : {quiesce_signal, leave_signal}) sigaddset(&orders, signal);
  sigset_t before{};
  sigprocmask(SIG_BLOCK, &orders, &before);
  pid_ = fork_child("gateway");
  if (pid_ == 0) {
    prctl(PR_SET_NAME, "tpmon-gateway");
    // It must not unwind into the supervisor's frames.
    [&]() noexcept { main_(setup_); }();  // NOLINT(bugprone-exception-escape)
    _exit(0);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return true;
}

void GatewayProcess::quiesce() const {
  if (pid_ != 0) kill(pid_, quiesce_signal);
}

}  // namespace tpmon::runtime
