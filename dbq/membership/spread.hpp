#pragma once

// Which monitor should serve which queue. It is a pure function, and no promise depends on its answer.

#include <set>
#include <span>
#include <string>

#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

struct Sharer {
  MonitorId id{};
  std::set<std::string> lacks;  // It gets queues of these pools only if every monitor lacks them.
};

struct Holding {
  QueueId queue{};
  std::string pool;  // Queues of one pool are taken to be equally busy.
  MonitorId owner{};
};

// Moves few queues, until the monitors' shares differ by at most one, in each pool and in all.
// There must be at least one monitor.
void spread(std::span<Holding> holdings, std::span<const Sharer> monitors);

}  // namespace tpmon::dbq
