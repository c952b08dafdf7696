#pragma once

// The queues of every database as rows, for eedbqls, top and the console.

#include <map>

#include "dbq/catalog/status.hpp"
#include "dbq/queue/databases.hpp"

namespace tpmon::admin {

// By name. A queue's messages on their way from another database have a row only if there are any.
Json gather_queues(dbq::Databases& databases, const dbq::QueueFilter& filter = {});

// Gives each row its in_per_s and out_per_s since the last look, or null if it was not in that one.
class RateMeter {
 public:
  void measure(Json& rows);

 private:
  std::chrono::steady_clock::time_point looked_at_;
  std::map<std::string, std::pair<double, double>> counts_;  // The last number drawn, and the depth.
};

// Neither stopped, blocked nor inhibited, and with no key held.
bool is_well(const Json& row);
// Trouble, then work, then the rest, and each by name so that rows keep their places. The rows have their rates.
void sort_by_urgency(Json& rows);

}  // namespace tpmon::admin
