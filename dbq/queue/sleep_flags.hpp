#pragma once

// The listening end of wake-ups. A writer notifies only while the flag of its queue's slot is held, here or by
// another monitor: every listener hears every notification.

#include <set>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

constexpr int sleep_slot(QueueId queue) {
  return static_cast<int>(queue) % sleep_slots;
}

class SleepFlags {
 public:
  struct News {
    std::vector<QueueId> put_to;
    bool catalog_changed = false;
  };

  // Starts listening. The flags last as long as the connection's session.
  explicit SleepFlags(Connection& connection);

  News news();

  // A flag cannot be taken while a writer that stayed silent is open.
  void try_to_hold(const std::set<int>& slots);
  void release(const std::set<int>& slots);
  [[nodiscard]] bool holds(int slot) const { return held_.contains(slot) || borrowed_.contains(slot); }
  // The flags that counted as held because another monitor had them, and that it has let go with no notification.
  std::set<int> lapsed();

 private:
  Connection& connection_;
  std::set<int> held_;
  std::set<int> borrowed_;
};

}  // namespace tpmon::dbq
