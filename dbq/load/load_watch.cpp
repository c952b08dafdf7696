#include "dbq/load/load_watch.hpp"

#include "base/clock.hpp"

namespace tpmon::dbq {

LoadWatch::LoadWatch(std::function<void(const LoadFailure&)> give_up)
    : thread_([this, give_up = std::move(give_up)] { watch(give_up); }) {}

LoadWatch::~LoadWatch() {
  finished_.ring();
  thread_.join();
}

void LoadWatch::note(const LoadProgress& progress) {
  const std::lock_guard lock(mutex_);
  progress_ = progress;
}

void LoadWatch::note_multicast() {
  const std::lock_guard lock(mutex_);
  multicast_ = true;
}

void LoadWatch::cancel_with(std::function<void()> cancel) {
  const std::lock_guard lock(mutex_);
  cancel_ = std::move(cancel);
}

void LoadWatch::watch(const std::function<void(const LoadFailure&)>& give_up) {
  while (!signals.has_come()) {
    if (finished_.wait(signals.descriptor(), Clock::time_point::max())) return;
  }
  // Again and again, since a cancel that arrives between two statements does nothing.
  for (const auto deadline = Clock::now() + std::chrono::seconds(2); Clock::now() < deadline;) {
    if (finished_.wait(-1, Clock::now() + std::chrono::milliseconds(100))) return;
    const std::lock_guard lock(mutex_);
    // A cancel waits for the server, which may be what has fallen silent.
    if (cancel_ && progress_.in_doubt == 0) std::thread(cancel_).detach();
  }
  const std::lock_guard lock(mutex_);
  const std::string caveat = multicast_ ? "; some subscribers may lack the last records that were multicast" : "";
  give_up({Error(Reason::not_yet, StopSignals::error().what() + caveat), Ending::interruption, progress_});
}

}  // namespace tpmon::dbq
