#pragma once

// The activity trace of one connection: its calls, gathered into JSON records. Any thread may use it.

#include <atomic>
#include <map>
#include <mutex>

#include "base/amqp/mq_reason.hpp"
#include "base/clock.hpp"
#include "dbq/queue/reader.hpp"
#include "definitions/ini/trace_rules.hpp"

namespace tpmon::trace {

class Tracer;

constexpr const char* trace_queue = "SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE";

struct Application {
  definitions::Traceable traceable;
  const char* type = "";
  std::string user;
  std::string channel;
  std::string address;
};

// The MQI call that an operation comes nearest to.
enum class Verb { conn, disc, open, sub, close, put, get, cmit, back, inq, set };

// Zeros and empty texts are left out of the record.
struct TracedMessage {
  std::int64_t id = 0;
  dbq::Seq seq = 0;
  std::optional<std::size_t> length;
  int backouts = 0;
  std::string_view body;
  std::string_view key;
  std::string_view dedup;
  std::string_view correlation_id;
  std::string_view reply_to;
  std::string_view sender;

  static TracedMessage of(const dbq::Message& message);
};

class Activity {
 public:
  // These are its MQXF_CONN and its MQXF_DISC.
  Activity(Tracer& tracer, Application application);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  [[nodiscard]] bool on() const { return on_.load(std::memory_order_relaxed); }
  // Whether a record would have more of a message than its numbers.
  [[nodiscard]] bool wants_contents() const { return wants_contents_.load(std::memory_order_relaxed); }
  [[nodiscard]] const definitions::Traceable& traceable() const { return application_.traceable; }

  // A refusal with no reason gives the cause of a call that succeeded, as a rollback does.
  void note(Verb verb, std::string_view object = {}, const std::optional<Refusal>& refusal = {},
            const TracedMessage& message = {}) {
    if (on()) add(verb, object, refusal, message);
  }
  void note_rollback(std::string_view object, const std::string& cause, dbq::Seq seq = 0) {
    if (on()) add(Verb::back, object, Refusal{{}, cause}, {.seq = seq});
  }

 private:
  friend class Tracer;
  void configure(const std::optional<definitions::TraceSettings>& settings);
  void write_if_due(Clock::time_point now);
  void disconnect();

  void add(Verb verb, std::string_view object, const std::optional<Refusal>& refusal, const TracedMessage& message);
  void add_object(std::string_view object);
  void add_message(const TracedMessage& message);
  void write_record();

  Tracer& tracer_;
  const Application application_;
  std::atomic<bool> on_ = false;
  std::atomic<bool> wants_contents_ = false;

  std::mutex mutex_;
  definitions::TraceSettings settings_;
  bool over_ = false;     // It has disconnected, or has read the trace.
  std::string identity_;  // What every record starts with.
  std::map<std::string, std::string, std::less<>> objects_;
  int handles_ = 0;
  std::string operations_;
  std::int64_t count_ = 0;
  std::int64_t records_ = 0;
  std::time_t began_ = 0;
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace tpmon::trace
