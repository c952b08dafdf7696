#pragma once

// What must happen when a time or a job's end has come. Each step is a transaction of its own, and is harmless
// beside the same step from another process.

#include <optional>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

struct TimeKept {
  std::vector<QueueId> changed;  // By due or expired messages.
  bool has_put = false;          // The message of a schedule or of a job's end.
  bool more_to_come = false;     // Within the next two seconds.
};

class Timekeeper {
 public:
  // Moves due messages to their queues, removes expired ones, and tells the ends of jobs. Given a monitor's name,
  // it also fires that one's schedules.
  TimeKept keep(Connection& connection, const std::optional<std::string>& monitor);
  // Returns whether it told any.
  bool tell_ends(Connection& connection);

 private:
  // Parallel: the jobs that had not ended at the last look, and a record of each that was waiting.
  std::vector<std::int64_t> jobs_;
  std::vector<std::int64_t> waiting_records_;
};

}  // namespace tpmon::dbq
