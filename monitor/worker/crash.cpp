#include "monitor/worker/crash.hpp"

#include <unistd.h>

#include <csignal>
#include <vector>

#include "monitor/worker/redaction.hpp"
#include "services/runtime/cobol/runtime.hpp"
#include "services/runtime/process_state.hpp"
#include "services/runtime/transaction.hpp"

namespace tpmon::worker {
namespace {

thread_local Slot* own_slot = nullptr;

// A service's forked child has a copy of this thread, and its end is not the worker's.
bool is_in_service() {
  return own_slot != nullptr && !services::in_forked_child() && own_slot->in_service;
}

[[noreturn]] void end_for_exit(Slot& slot) {
  const services::Transaction* transaction = services::Transaction::current();
  const std::string_view error = services::cobol_error();
  slot.cobol_error.set(error.empty() || transaction == nullptr ? ""
                                                               : without_body(error, transaction->message().body));
  end_worker(slot, Slot::Mark::exit, 0);
}

class ThreadWatch {
 public:
  // The handler needs a stack of its own, since the fault may be that the thread has run out.
  ThreadWatch() {
    const stack_t stack{.ss_sp = stack_.data(), .ss_flags = 0, .ss_size = stack_.size()};
    sigaltstack(&stack, nullptr);
  }
  ThreadWatch(const ThreadWatch&) = delete;
  ThreadWatch& operator=(const ThreadWatch&) = delete;

  // exit() destroys the caller's thread-local objects first, before it pulls static ones from under other threads.
  ~ThreadWatch() {
    if (is_in_service()) end_for_exit(*own_slot);
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    sigaltstack(&none, nullptr);
  }

 private:
  std::vector<char> stack_ = std::vector<char>(std::size_t{256} << 10);
};

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  const bool from_outside = info->si_code <= 0 && info->si_pid != getpid();
  if (is_in_service() && !from_outside) {
    own_slot->code = signal;
    own_slot->mark = Slot::Mark::signal;
  }
  // The handler was reset on entry, so this ends the process as the signal would have, with any core dump.
  raise(signal);
}

}  // namespace

void install_crash_handlers() {
  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
    sigaction(signal, &action, nullptr);
}

void watch_this_thread(Slot& slot) {
  own_slot = &slot;
  thread_local const ThreadWatch watch;
}

void end_worker(Slot& slot, Slot::Mark mark, long code) {
  slot.code = code;
  slot.mark = mark;
  _exit(1);
}

}  // namespace tpmon::worker
