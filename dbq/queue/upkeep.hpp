#pragma once

// The background work that keeps a database's queues cheap and on time. Each call runs its own transactions,
// and is harmless beside the same call from another process.

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

void take_census(Connection& connection, QueueId queue);
void take_census(Connection& connection, const Target& target);
// For each queue that has had much traffic since its last one, as when no monitor has been running.
void take_overdue_censuses(Connection& connection, const std::optional<Target>& among = std::nullopt);
// Nothing unless a queue's census has many dormant numbers. Otherwise, whether one of their writers has ended
// since.
std::optional<bool> dormant_have_woken(Connection& connection, QueueId queue);

std::map<QueueId, Seq> last_drawn(Connection& connection, std::span<const QueueId> queues);

// Reads the last number that queues have drawn, at a cost that does not grow with the idle ones.
class Sweep {
 public:
  // The busy queues and the next slice of the others; or all, at first and after a put that could not notify.
  std::map<QueueId, Seq> look(Connection& connection, const std::set<QueueId>& busy);

 private:
  QueueId after_{};
  std::int64_t silent_puts_ = 0;
  int whole_looks_due_ = 1;
};

// Dedup ids and history.
void forget_what_is_old(Connection& connection);
// What grows slowly: the audit log, deleted dynamic queues and the tallies. With a zero, the audit log stays whole.
void tidy_up(Connection& connection, std::chrono::milliseconds audit_kept);

// Vacuums tpmon's tables by the number of rows that have left them, whatever autovacuum does.
class Vacuum {
 public:
  void run(Connection& connection);

 private:
  std::map<std::string, std::int64_t> deleted_at_last_run_;
};

}  // namespace tpmon::dbq
