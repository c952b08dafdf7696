#include "monitor/supervisor/death.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/values.hpp"
#include "dbq/catalog/control.hpp"
#include "monitor/worker/rules.hpp"

namespace tpmon::supervisor {
namespace {

std::string cause_of(const worker::Slot& slot, int status) {
  const std::string service = "service " + slot.service_name.get();
  switch (slot.mark) {
    case worker::Slot::Mark::signal: return service + " crashed with " + signal_name(static_cast<int>(slot.code));
    case worker::Slot::Mark::exit:
      return service + (slot.cobol_error.get().empty() ? " called exit() or ended its thread"
                                                       : " had a COBOL run-time error: " + slot.cobol_error.get());
    case worker::Slot::Mark::asked:
      return fmt::format("{} ended the process with EETRN_PRCS, code {}", service, slot.code);
    case worker::Slot::Mark::overrun:
      return service + " ran past its time limit of " + format_duration(slot.timeout);
    case worker::Slot::Mark::none: break;
  }
  return fmt::format("the worker died {} times with this message in {}, last when it ran alone and {}{}",
                     worker::most_deaths, service, describe_exit(status),
                     WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? "; it may be running out of memory" : "");
}

}  // namespace

std::vector<Casualty> casualties_of(const worker::SharedState& shared, int status) {
  const auto marked = [](const worker::Slot& slot) { return slot.mark != worker::Slot::Mark::none; };
  const bool explained = std::ranges::any_of(shared.slots, marked);
  std::vector<Casualty> casualties;
  for (const worker::Slot& slot : shared.slots) {
    if (explained ? marked(slot) : slot.in_service.load()) {
      casualties.push_back(
          {slot.home,
           slot.queue,
           slot.queue_name.get(),
           slot.seq,
           slot.id,
           slot.deaths + 1,
           explained,
           cause_of(slot, status),
           {slot.others.begin(), slot.others.begin() + std::min(slot.other_count, slot.others.size())}});
    }
  }
  return casualties;
}

void record_casualty(dbq::Connection& connection, const Casualty& casualty, const std::string& monitor) {
  if (!casualty.others.empty()) {
    dbq::note_suspects(connection, casualty.queue, casualty.others);
    dbq::note_death(connection, casualty.queue, casualty.seq, casualty.id, casualty.deaths, std::nullopt);
    return;
  }
  // The mark on the message stops the queue when it reaches the head, after the rest of its batch has run again.
  const bool blamed = casualty.guilty || casualty.deaths >= worker::most_deaths;
  const bool waiting = dbq::note_death(connection, casualty.queue, casualty.seq, casualty.id, casualty.deaths,
                                       blamed ? std::optional(casualty.cause) : std::nullopt);
  if (waiting || !casualty.guilty) return;
  const std::string reason = fmt::format("the service failed after it committed message {}: {}", casualty.seq,
                                         connection.storable(casualty.cause));
  dbq::Transaction transaction(connection);
  dbq::stop_queue(connection, casualty.queue_name, reason, false, {"monitor " + monitor, ""});
  transaction.commit();
  log(event::queue_stopped, "queue {} is stopped: {}", casualty.queue_name, reason);
}

}  // namespace tpmon::supervisor
