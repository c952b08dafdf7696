#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "dbq/pg/connection.hpp"
#include "monitor/trace/tracer.hpp"

namespace tpmon::worker {

// One of the databases that the monitor serves.
struct Home {
  std::string name;
  std::string address;
};

// A session of the monitor's, which logs the server's notices. Its patience is the lease.
dbq::Connection connect(const Home& home, const std::string& application);

// For a tracer that writes to the queue manager's database, and warns in the log.
trace::Tracer::Setup tracing(const Home& home, const std::string& application,
                             const std::filesystem::path& rules_file);

// Logs a run of failures once for each cause, and its end.
class Outage {
 public:
  explicit Outage(std::string what) : what_(std::move(what)) {}

  // Returns how long to wait before the next try.
  std::chrono::milliseconds note(const Error& error);
  void over();

 private:
  std::string what_;
  std::string cause_;
  int failures_ = 0;
};

// Runs `work` on a thread of its own for the life of the process, on a new connection each time that it throws.
// Such work is only ever reading and short transactions, so the process may end at any point in it.
void start_duty(const std::string& application, std::function<dbq::Connection(const std::string&)> open,
                std::function<void(dbq::Connection&)> work);

}  // namespace tpmon::worker
