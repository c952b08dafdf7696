#pragma once

// The worker's connections to one database. TCP finds a peer that has gone, but not one behind a proxy that goes on
// acknowledging, so the pulse compares what each end of one is doing. Any thread may call it.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "dbq/pg/ids.hpp"
#include "monitor/worker/duty.hpp"

namespace tpmon::worker {

class WatchedSessions {
 public:
  struct Entry {
    int backend;
    std::string application;
    std::shared_ptr<dbq::SocketWatch> watch;
  };

  WatchedSessions(const Home& home, const std::atomic<dbq::MonitorId>& instance)
      : home_(home), instance_(instance) {}

  // A backend is listed here before the database shows it as this worker's.
  dbq::Connection open(const std::string& application);

  // Those that are open and have not been cut.
  std::vector<Entry> all();
  void cut(const Entry& entry);

  [[nodiscard]] dbq::MonitorId instance() const { return instance_; }

 private:
  const Home& home_;
  const std::atomic<dbq::MonitorId>& instance_;
  std::mutex mutex_;
  struct Kept {
    int backend;
    std::string application;
    std::weak_ptr<dbq::SocketWatch> watch;
  };
  std::vector<Kept> kept_;
};

}  // namespace tpmon::worker
