#include "monitor/gateway/store/store_thread.hpp"

#include <thread>
#include <utility>

#include "dbq/membership/liveness.hpp"

namespace tpmon::gateway {

StoreThread::StoreThread(net::Loop& loop, worker::Home home, std::string application, bool stays)
    : loop_(loop), home_(std::move(home)), application_(std::move(application)), stays_(stays) {
  std::thread([this] { serve(); }).detach();
}

void StoreThread::run(Task task) {
  busy_ = true;
  task_ = std::move(task);
  {
    const std::lock_guard lock(mutex_);
    wanted_ = true;
  }
  changed_.notify_one();
}

void StoreThread::cut_if_silent(Clock::duration patience) {
  const std::lock_guard lock(mutex_);
  if (watch_ && watch_->silence() > patience) watch_->cut();
}

void StoreThread::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [this] { return wanted_; });
    const bool wanted = std::exchange(wanted_, false);
    lock.unlock();
    wanted ? do_task() : keep_connection();
  }
}

void StoreThread::do_task() {
  std::optional<Error> failure;
  bool began = false;
  try {
    if (!pipeline_) connect();
    if (std::exchange(lock_timeout_, task_.lock_timeout) != task_.lock_timeout)
      dbq::limit_lock_waits(pipeline_->connection(), lock_timeout_);
    began = true;
    task_.work(*pipeline_);
  } catch (const Error& error) {
    failure = error;
    disconnect();
  }
  used_at_ = Clock::now();
  loop_.post([this, failure, began] {
    if (!began) rests_until_ = Clock::now() + std::chrono::seconds(1);
    busy_ = false;
    std::exchange(task_, {}).done(failure, began);
  });
}

// This renews its lease, and finds a lost connection before a client's work does.
void StoreThread::keep_connection() {
  if (!stays_ && Clock::now() - used_at_ > std::chrono::seconds(10)) return disconnect();
  try {
    if (pipeline_) pipeline_->connection().script("");
  } catch (const Error&) {
    disconnect();
  }
}

void StoreThread::connect() {
  // On a lease, so that a frozen gateway keeps no lock.
  dbq::Connection connection = worker::connect(home_, application_);
  dbq::put_on_lease(connection);
  connection.set_patience(std::nullopt);
  const std::lock_guard lock(mutex_);
  watch_ = connection.watch();
  pipeline_.emplace(std::move(connection));
  lock_timeout_ = {};
  connected_ = true;
}

void StoreThread::disconnect() {
  pipeline_.reset();
  const std::lock_guard lock(mutex_);
  watch_.reset();
  connected_ = false;
}

}  // namespace tpmon::gateway
