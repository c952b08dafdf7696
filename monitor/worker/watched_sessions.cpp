#include "monitor/worker/watched_sessions.hpp"

#include "dbq/membership/liveness.hpp"

namespace tpmon::worker {

dbq::Connection WatchedSessions::open(const std::string& application) {
  dbq::Connection connection = connect(home_, application);
  const int backend = connection.backend();
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(kept_, [](const Kept& each) { return each.watch.expired(); });
    kept_.push_back({backend, application, connection.watch()});
  }
  dbq::enrol(connection, instance_);
  connection.set_patience(std::nullopt);
  return connection;
}

std::vector<WatchedSessions::Entry> WatchedSessions::all() {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  for (const Kept& each : kept_) {
    if (auto watch = each.watch.lock()) entries.push_back({each.backend, each.application, std::move(watch)});
  }
  return entries;
}

void WatchedSessions::cut(const Entry& entry) {
  entry.watch->cut();
  const std::lock_guard lock(mutex_);
  std::erase_if(kept_, [&](const Kept& each) { return each.watch.lock() == entry.watch; });
}

}  // namespace tpmon::worker
