#include "monitor/trace/tracer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <nlohmann/json.hpp>

#include "definitions/pcf/records.hpp"

namespace tpmon::trace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// Its thread keeps it alive, so a database that hangs cannot hold up the end of the process.
class Tracer::Outbox {
 public:
  explicit Outbox(Setup setup) : setup_(std::move(setup)) {}

  std::atomic<bool> as_pcf = false;

  void post(std::string record) {
    constexpr std::size_t most_bytes = 32 << 20;
    const std::lock_guard lock(mutex_);
    if (bytes_ > most_bytes) {
      overflowed_ = true;
      return;
    }
    bytes_ += record.size();
    waiting_.push_back(std::move(record));
    if (waiting_.size() == 1) changed_.notify_all();
  }

  void run() {
    for (std::unique_lock lock(mutex_); !closing_ || !waiting_.empty();) {
      if (!changed_.wait_for(lock, seconds(10), [&] { return closing_ || !waiting_.empty(); })) connection_.reset();
      // Records that come close together share a commit.
      changed_.wait_for(lock, milliseconds(waiting_.empty() ? 0 : 20), [&] { return closing_; });
      std::vector<std::string> records = std::exchange(waiting_, {});
      const bool overflowed = std::exchange(overflowed_, false);
      bytes_ = 0;
      lock.unlock();
      if (as_pcf) {
        for (std::string& record : records) record = pcf::encode_activity(Json::parse(record));
      }
      if (!records.empty())
        report(put(records).value_or(overflowed ? "they come faster than they can be put" : ""));
      lock.lock();
    }
    connection_.reset();
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  // Returns whether its thread has ended.
  bool close() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
    return changed_.wait_for(lock, seconds(2), [&] { return closed_; });
  }

 private:
  // Returns why any was dropped.
  std::optional<std::string> put(const std::vector<std::string>& records) {
    try {
      if (!connection_) connection_ = setup_.connect();
      if (dbq::raise_events(*connection_, trace_queue, records) == records.size()) return std::nullopt;
      return fmt::format("{} is full or refuses them; tpmon amqsact empties it", trace_queue);
    } catch (const Error& error) {
      connection_.reset();
      return error.what();
    }
  }

  void report(const std::string& trouble) {
    if (trouble.empty() || Clock::now() < quiet_until_) return;
    quiet_until_ = Clock::now() + std::chrono::minutes(10);
    setup_.warn("activity trace records are being dropped: " + trouble);
  }

  const Setup setup_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> waiting_;
  std::size_t bytes_ = 0;
  bool overflowed_ = false;
  bool closing_ = false;
  bool closed_ = false;
  std::optional<dbq::Connection> connection_;
  Clock::time_point quiet_until_;
};

Tracer::Tracer(Setup setup) : setup_(std::move(setup)), outbox_(std::make_shared<Outbox>(setup_)) {}

void Tracer::follow(const dbq::TraceOrders& orders) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(altered_at_, orders.altered_at) == orders.altered_at) return;
  switches_ = orders.switches;
  outbox_->as_pcf = orders.as_pcf;
  manager_ = orders.manager;
  rules_written_at_.reset();
  read_rules();
  for (Activity* activity : activities_) decide(*activity);
}

// A file with an error must not stop the work, so the rules before it stay.
void Tracer::read_rules() {
  std::error_code absent;
  const auto written_at = std::filesystem::last_write_time(setup_.rules_file, absent);
  if (std::exchange(rules_written_at_, written_at) == written_at) return;
  definitions::Diagnostics diagnostics(setup_.rules_file);
  definitions::TraceRules rules = definitions::load_trace_rules(setup_.rules_file, diagnostics);
  if (diagnostics.errors() == 0) {
    rules_ = std::move(rules);
    return;
  }
  const auto all = diagnostics.all();
  setup_.warn(diagnostics.describe(*std::ranges::find(all, true, &definitions::Diagnostic::is_error)) +
              "; the file is ignored");
}

void Tracer::decide(Activity& activity) {
  activity.configure(definitions::trace_settings(rules_, switches_, activity.traceable()));
  if (!activity.on() || timer_.joinable()) return;
  writer_ = std::thread([outbox = outbox_] { outbox->run(); });
  timer_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any rest;
    for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
      rest.wait_for(lock, stop, milliseconds(200), [] { return false; });
      write_due_records();
    }
  });
}

void Tracer::write_due_records() {
  const auto now = Clock::now();
  for (Activity* activity : activities_) {
    if (activity->on()) activity->write_if_due(now);
  }
}

void Tracer::enrol(Activity& activity) {
  const std::lock_guard lock(mutex_);
  activities_.insert(&activity);
  // Until the first orders, which decide it.
  if (altered_at_.empty()) return;
  read_rules();
  decide(activity);
}

void Tracer::withdraw(Activity& activity) {
  const std::lock_guard lock(mutex_);
  activities_.erase(&activity);
}

void Tracer::post(std::string record) {
  outbox_->post(std::move(record));
}

void Tracer::finish() {
  std::thread writer;
  {
    const std::lock_guard lock(mutex_);
    for (Activity* activity : activities_) activity->disconnect();
    writer = std::move(writer_);
  }
  if (!writer.joinable()) return;
  if (outbox_->close()) return writer.join();
  setup_.warn("the last trace records could not be written in time, and are dropped");
  writer.detach();
}

}  // namespace tpmon::trace
