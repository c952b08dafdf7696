#include "monitor/runtime/module_check.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "definitions/descriptor.hpp"
#include "monitor/runtime/board.hpp"
#include "monitor/runtime/child.hpp"
#include "monitor/runtime/death.hpp"
#include "monitor/runtime/programs.hpp"

namespace tpmon::runtime {

void check_modules(const definitions::Definitions& definitions) {
  if (std::ranges::all_of(own_services(definitions), [](const auto* service) { return service->entry.empty(); }))
    return;
  const std::shared_ptr<Board> board = make_shared_board();
  const pid_t child = fork_child("check of the modules");
  if (child == 0) {
    try {
      Programs(definitions).load_modules();
      board->stage = Board::Stage::loaded;
    } catch (const Error& error) {
      board->report(error);
    }
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) fail_system("cannot check the modules");
  if (board->has_error) throw board->error();
  if (board->stage != Board::Stage::loaded)
    throw Error(Reason::definitions, "the process that loaded the modules " + describe_exit(status));
}

}  // namespace tpmon::runtime
