#pragma once

// How a process ended, in words.

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstring>
#include <string>

namespace tpmon {

inline std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? fmt::format("signal {}", signal) : fmt::format("SIG{} ({})", name, sigdescr_np(signal));
}

// For a status from waitpid().
inline std::string describe_exit(int status) {
  return WIFSIGNALED(status) ? "was killed by " + signal_name(WTERMSIG(status))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace tpmon
