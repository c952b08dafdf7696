#pragma once

// Threads for the work that needs a database, so that the loop can answer while one hangs.

#include <condition_variable>
#include <deque>
#include <mutex>

#include "dbq/queue/databases.hpp"
#include "monitor/console/http.hpp"
#include "monitor/supervisor/side_process.hpp"

namespace tpmon::console {

// New connections for each request: an idle console holds none, and none is ever stale.
dbq::Databases open_databases(const supervisor::SideSetup& setup, std::chrono::seconds patience);

// Its threads last as long as the process.
class DatabaseThreads {
 public:
  DatabaseThreads(net::Loop& loop, int threads);

  // The work throws nothing. What it returns runs on the loop's thread. With too many waiting, `reply` gets a 503.
  void submit(std::function<net::Task()> work, const Reply& reply);
  // If this work throws, the answer is a 500.
  void answer(std::function<Response()> work, const Reply& reply);

 private:
  [[noreturn]] void run();

  net::Loop& loop_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::function<net::Task()>> waiting_;
};

}  // namespace tpmon::console
