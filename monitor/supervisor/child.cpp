#include "monitor/supervisor/child.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "base/descriptor.hpp"

namespace tpmon::supervisor {

pid_t fork_child(const std::string& what) {
  const pid_t supervisor = getpid();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) fail_system("cannot start the " + what);
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  // The supervisor's sessions must end with the supervisor.
  closefrom(STDERR_FILENO + 1);
  // The signals stay blocked, until the child has its own way to pass over them: one sent to the whole group is
  // the supervisor's to act on.
  return 0;
}

}  // namespace tpmon::supervisor
