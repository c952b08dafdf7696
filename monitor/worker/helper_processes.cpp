#include "monitor/worker/helper_processes.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <utility>

#include "base/descriptor.hpp"

namespace tpmon::worker {
namespace {

// The worker must not act on these: one sent to the whole group is the supervisor's. A helper would inherit a
// signal that is blocked or ignored, but exec resets one that is caught.
constexpr std::array caught_signals{SIGTERM, SIGINT, SIGHUP, SIGPIPE};

thread_local sigset_t mask_before_fork;

// Or a signal sent straight after the fork would meet the worker's handler in the child, and be lost.
void block_signals() {
  sigset_t caught{};
  for (const int signal : caught_signals) sigaddset(&caught, signal);
  pthread_sigmask(SIG_BLOCK, &caught, &mask_before_fork);
}

void restore_mask() {
  pthread_sigmask(SIG_SETMASK, &mask_before_fork, nullptr);
}

// Their numbers stay in use, so that a PGconn in the child cannot write to a file that the child opens.
void replace_withheld_sockets() {
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  std::error_code trouble;
  for (std::filesystem::directory_iterator each("/proc/self/fd", trouble), end; each != end;
       each.increment(trouble)) {
    const int descriptor = std::stoi(each->path().filename());
    if (is_withheld(descriptor)) dup3(nothing, descriptor, O_CLOEXEC);
  }
  close(nothing);
}

// Only the worker's child is changed, since what it then forks must inherit the handlers that it has set.
void become_helper() {
  static bool is_helper = false;
  if (!std::exchange(is_helper, true)) {
    replace_withheld_sockets();
    for (const int signal : caught_signals) std::signal(signal, SIG_DFL);
  }
  restore_mask();
}

}  // namespace

void prepare_for_helpers() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = SA_RESTART;
  for (const int signal : caught_signals) sigaction(signal, &action, nullptr);
  // Linux offers a process's signal to its first thread, which runs no service, so no service's sleep is cut short.
  const sigset_t none{};
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  pthread_atfork(block_signals, restore_mask, become_helper);
}

void withhold_from_helpers(SharedState& shared) {
  madvise(&shared, sizeof shared, MADV_DONTFORK);
}

void withhold_from_helpers(const dbq::Connection& connection) {
  withhold_from_forks(connection.socket());
}

}  // namespace tpmon::worker
