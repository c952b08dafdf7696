#pragma once

// Gives each started sending channel a thread, which runs it whenever no other monitor does.

#include <atomic>

#include "monitor/gateway/catalog_follower.hpp"
#include "monitor/worker/duty.hpp"

namespace tpmon::gateway {

class SenderChannels {
 public:
  SenderChannels(worker::Home home, std::string application, dbq::MonitorId monitor, trace::Tracer& tracer)
      : home_(std::move(home)), application_(std::move(application)), monitor_(monitor), tracer_(tracer) {}

  // These three are for the loop's thread. A channel that is to end first finishes its batch.
  void update(const std::shared_ptr<const Config>& config);
  void end_all() {
    running_.clear();
    ended_ = true;
  }
  [[nodiscard]] bool any_left() const { return threads_ > 0; }

  // Tries the channel's partner on a thread of its own, where `done` is called.
  void ping(const std::string& channel, std::function<void(const Json&)> done);

 private:
  class Sender;

  [[nodiscard]] std::shared_ptr<const Config> config() const;

  const worker::Home home_;
  const std::string application_;
  const dbq::MonitorId monitor_;
  trace::Tracer& tracer_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Config> config_;
  // By name and generation. A thread ends once its token is gone.
  std::map<std::pair<std::string, int>, std::shared_ptr<void>> running_;
  std::atomic<int> threads_ = 0;
  bool ended_ = false;
};

}  // namespace tpmon::gateway
