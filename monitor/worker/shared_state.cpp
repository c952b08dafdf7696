#include "monitor/worker/shared_state.hpp"

#include <sys/mman.h>

#include "base/descriptor.hpp"

namespace tpmon::worker {

static_assert(std::atomic<Clock::time_point>::is_always_lock_free, "a lock would not be shared between processes");

void SharedState::report(const Error& error) {
  has_error = true;
  reason = error.reason();
  message.set(error.what());
  hint.set(error.hint());
}

void SharedState::clear_slots() {
  for (Slot& slot : slots) {
    slot.in_service = false;
    slot.deadline = Slot::no_deadline;
    slot.mark = Slot::Mark::none;
  }
}

std::shared_ptr<SharedState> make_shared_state() {
  void* memory = mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_system("cannot map shared memory");  // NOLINT(performance-no-int-to-ptr)
  return {new (memory) SharedState, [](SharedState* shared) { munmap(shared, sizeof(SharedState)); }};
}

}  // namespace tpmon::worker
