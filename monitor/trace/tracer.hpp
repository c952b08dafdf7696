#pragma once

// A process's activity trace: it decides which connections are traced, and puts their records from a thread and a
// session of its own, so that a record outlasts a rollback and the work never waits for one. With nothing traced it
// has neither. Any thread may call it.

#include <functional>
#include <memory>
#include <set>
#include <thread>

#include "dbq/mq/events.hpp"
#include "monitor/trace/activity.hpp"

namespace tpmon::trace {

class Tracer {
 public:
  struct Setup {
    std::filesystem::path rules_file;  // May be empty.
    std::function<dbq::Connection()> connect;
    std::function<void(const std::string&)> warn;
  };

  explicit Tracer(Setup setup);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only a clock that is out of range could make it throw.
  ~Tracer() { finish(); }

  // If the queue manager has been altered, every connection is decided afresh.
  void follow(const dbq::TraceOrders& orders);
  // Disconnects all, and gives their records two seconds to be put.
  void finish();

 private:
  friend class Activity;
  void enrol(Activity& activity);
  void withdraw(Activity& activity);
  void post(std::string record);

  void read_rules();
  void decide(Activity& activity);
  void write_due_records();

  class Outbox;
  const Setup setup_;
  const std::shared_ptr<Outbox> outbox_;

  // Taken before an activity's.
  std::mutex mutex_;
  std::set<Activity*> activities_;
  definitions::TraceRules rules_;
  std::optional<std::filesystem::file_time_type> rules_written_at_;
  definitions::TraceSwitches switches_;
  std::string altered_at_;
  std::string manager_;
  std::thread writer_;
  std::jthread timer_;
};

}  // namespace tpmon::trace
