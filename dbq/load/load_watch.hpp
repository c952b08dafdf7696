#pragma once

// Makes sure that an interrupted load ends soon, with a true count, whatever it is waiting for.
//
// The load itself looks for a signal wherever it can, and then fails like any other. This thread is for the waits
// that it cannot leave: it cancels the database's statement, and after two seconds gives up on the load.
// The load notes a commit as in doubt, then looks for a signal, and only then sends it. So whatever commits after a
// signal is in the last standing that was noted.

#include <functional>
#include <mutex>
#include <thread>

#include "base/bell.hpp"
#include "base/stop_signals.hpp"
#include "dbq/load/progress.hpp"

namespace tpmon::dbq {

class LoadWatch {
 public:
  // `give_up` is called on the watch's thread, and must end the process.
  explicit LoadWatch(std::function<void(const LoadFailure&)> give_up);
  LoadWatch(const LoadWatch&) = delete;
  LoadWatch& operator=(const LoadWatch&) = delete;
  ~LoadWatch();

  const StopSignals signals;

  void note(const LoadProgress& progress);
  // Records that were multicast are not known to have left until the publisher has been flushed.
  void note_multicast();
  // It is called on threads that may outlive the load, and never during a commit.
  void cancel_with(std::function<void()> cancel);

 private:
  void watch(const std::function<void(const LoadFailure&)>& give_up);

  std::mutex mutex_;
  LoadProgress progress_;
  bool multicast_ = false;
  std::function<void()> cancel_;
  Bell finished_;
  std::thread thread_;
};

}  // namespace tpmon::dbq
