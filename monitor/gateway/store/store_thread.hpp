#pragma once

// One of the threads that do clients' work in the database, with its connection. It runs one task at a time, and
// belongs to the loop's thread.

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "dbq/pg/pipeline.hpp"
#include "monitor/net/network.hpp"
#include "monitor/worker/duty.hpp"

namespace tpmon::gateway {

class StoreThread {
 public:
  struct Task {
    std::function<void(dbq::Pipeline&)> work;  // It throws only if the connection is lost.
    std::chrono::milliseconds lock_timeout{};
    // On the loop's thread. With a failure, `began` tells whether the work may have been done.
    std::function<void(const std::optional<Error>& failure, bool began)> done;
  };

  // Unless it `stays`, it gives up a connection that has been idle for some seconds. It is never destroyed.
  StoreThread(net::Loop& loop, worker::Home home, std::string application, bool stays);

  void run(Task task);
  [[nodiscard]] bool is_busy() const { return busy_; }
  [[nodiscard]] bool is_connected() const { return connected_; }
  // One that could not connect is left alone for a moment.
  [[nodiscard]] bool is_resting() const { return !connected_ && Clock::now() < rests_until_; }
  // Ends its task if the database has not answered for that long.
  void cut_if_silent(Clock::duration patience);

 private:
  [[noreturn]] void serve();
  void do_task();
  void keep_connection();
  void connect();
  void disconnect();

  net::Loop& loop_;
  const worker::Home home_;
  const std::string application_;
  const bool stays_;
  Task task_;  // Its thread's only while it is wanted.
  bool busy_ = false;
  Clock::time_point rests_until_;
  std::atomic<bool> connected_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool wanted_ = false;
  std::shared_ptr<dbq::SocketWatch> watch_;

  // The rest is its own thread's.
  std::optional<dbq::Pipeline> pipeline_;
  std::chrono::milliseconds lock_timeout_{};
  Clock::time_point used_at_;
};

}  // namespace tpmon::gateway
