#include "monitor/worker/links.hpp"

#include "dbq/membership/liveness.hpp"

namespace tpmon::worker {

dbq::Connection Links::open(const std::string& application) {
  dbq::Connection connection = connect(site_, application);
  const auto backend = static_cast<int>(connection.query("SELECT pg_backend_pid()").integer());
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(kept_, [](const Kept& each) { return each.link.expired(); });
    kept_.push_back({backend, application, connection.link()});
  }
  dbq::enrol(connection, instance_);
  connection.set_patience(std::nullopt);
  return connection;
}

std::vector<Links::Entry> Links::all() {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  for (const Kept& each : kept_) {
    if (auto link = each.link.lock()) entries.push_back({each.backend, each.application, std::move(link)});
  }
  return entries;
}

void Links::cut(const Entry& entry) {
  entry.link->cut();
  const std::lock_guard lock(mutex_);
  std::erase_if(kept_, [&](const Kept& each) { return each.link.lock() == entry.link; });
}

}  // namespace tpmon::worker
