#pragma once

// The last half hour of each queue's depth and rates, so that a chart has a past when somebody first looks.

#include <deque>
#include <mutex>

#include "monitor/admin/queue_watch.hpp"
#include "monitor/supervisor/side_process.hpp"

namespace tpmon::console {

// Any thread may call it.
class Charts {
 public:
  // Samples every two seconds, or less often where that would keep a backend more than 5% busy.
  [[noreturn]] void run(const supervisor::SideSetup& setup);

  // Gives each queue's row its latest in_per_s and out_per_s, or nulls if no recent sample has them.
  void add_rates(Json& rows) const;
  // The sums over these queues, as [seconds ago, depth, in/s, out/s], oldest first.
  [[nodiscard]] Json points(const std::vector<std::string>& queues, std::chrono::seconds span) const;

 private:
  struct Point {
    double depth = 0;
    double in = 0;
    double out = 0;
  };
  struct Sample {
    Clock::time_point at;
    std::map<std::string, Point> queues;  // Only those that were not idle.
  };
  // `pause` is the time until the next.
  void record(const Json& rows, Clock::duration pause);

  mutable std::mutex mutex_;
  std::deque<Sample> samples_;
  Clock::time_point current_until_;
  std::size_t points_kept_ = 0;
};

}  // namespace tpmon::console
