#include "services/runtime/process_state.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <csignal>
#include <exception>
#include <utility>

namespace tpmon::services {
namespace {

std::atomic<pid_t> loader = 0;

class Settings {
 public:
  Settings() {
    loader = getpid();
    // A directory that this user may not search cannot be returned to, and nothing can be opened from it either.
    if (directory_ < 0) directory_ = open("/", O_PATH | O_CLOEXEC);
    umask(umask_);
    pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
  }

  void restore() const {
    [[maybe_unused]] const int refused = fchdir(directory_);
    umask(umask_);
    pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);
    uselocale(LC_GLOBAL_LOCALE);  // NOLINT(performance-no-int-to-ptr)
    std::fesetenv(FE_DFL_ENV);    // NOLINT(performance-no-int-to-ptr)
  }

 private:
  int directory_ = open(".", O_PATH | O_CLOEXEC);  // Open for the life of the process.
  mode_t umask_ = umask(0);
  sigset_t signal_mask_{};
};

const Settings& original_settings() {
  static const Settings settings;
  return settings;
}

}  // namespace

bool in_forked_child() {
  return loader != 0 && loader != getpid();
}

ModuleScope::ModuleScope() {
  thread_local bool separate = false;
  // Where a sandbox forbids this, a change still lasts only until the module's code returns.
  if (!std::exchange(separate, true)) unshare(CLONE_FS);
  original_settings();
}

ModuleScope::~ModuleScope() {
  if (in_forked_child()) _exit(std::uncaught_exceptions() > 0 ? 1 : 0);
  original_settings().restore();
}

}  // namespace tpmon::services
