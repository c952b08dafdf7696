#pragma once

// One lane's part in keeping a service to its rate. Calls are booked in the database, where every monitor books
// them.

#include "base/clock.hpp"
#include "dbq/catalog/queue_entries.hpp"
#include "dbq/pg/pipeline.hpp"

namespace tpmon::worker {

class RateLimit {
 public:
  struct Allowance {
    std::size_t calls = 0;
    std::chrono::milliseconds wait{0};  // If there are none: until it should ask again.
  };
  // How many of the calls that a transaction wants it may make now.
  Allowance allow(dbq::Pipeline& pipeline, const dbq::QueueEntry& queue, std::size_t wanted);

 private:
  std::string pace_;
  std::size_t booked_ = 0;
  Clock::time_point booked_for_;
};

}  // namespace tpmon::worker
