#include "monitor/supervisor/module_check.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "monitor/supervisor/child.hpp"
#include "monitor/supervisor/death.hpp"
#include "monitor/worker/launch.hpp"
#include "monitor/worker/programs.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::supervisor {

void check_modules(const definitions::Definitions& definitions) {
  for (const definitions::Service* service : worker::own_services(definitions))
    worker::check_command(definitions, *service);
  if (std::ranges::all_of(worker::own_services(definitions),
                          [](const auto* service) { return service->entry.empty(); }))
    return;
  const std::shared_ptr<worker::SharedState> shared = worker::make_shared_state();
  const pid_t child = fork_child("check of the modules");
  if (child == 0) {
    try {
      worker::Programs(definitions).load_modules(true);
      shared->stage = worker::SharedState::Stage::loaded;
    } catch (const Error& error) {
      shared->report(error);
    }
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) fail_system("cannot check the modules");
  if (shared->has_error) throw shared->error();
  if (shared->stage != worker::SharedState::Stage::loaded)
    throw Error(Reason::definitions, "the process that loaded the modules " + describe_exit(status));
}

}  // namespace tpmon::supervisor
