#include "monitor/trace/activity.hpp"

#include <fmt/chrono.h>
#include <fmt/compile.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "base/host.hpp"
#include "base/text.hpp"
#include "dbq/pg/report.hpp"
#include "monitor/security/password.hpp"
#include "monitor/trace/tracer.hpp"

namespace tpmon::trace {
namespace {

using definitions::TraceLevel;

// With its data in hex, a record then stays under the trace queue's MAXMSGL.
constexpr std::size_t record_bytes = 1 << 20;
constexpr std::size_t most_data_bytes = 1 << 20;
constexpr std::size_t longest_text_bytes = 2000;

constexpr std::array verbs{"CONN", "DISC", "OPEN", "SUB", "CLOSE", "PUT", "GET", "CMIT", "BACK", "INQ", "SET"};
constexpr std::array classes{"USER", "MCA", "INTERNAL"};

// Records are written as text, since building each as a tree would cost as much as a small service does.
void add_text(std::string& json, const char* field, std::string_view text) {
  if (!text.empty()) json += fmt::format(",\"{}\":{}", field, to_text(text.substr(0, longest_text_bytes)));
}

void add_number(std::string& json, std::string_view field, std::int64_t number) {
  json.append(",\"").append(field).append("\":").append(fmt::format_int(number).c_str());
}

std::string identity_of(const Application& application, const std::string& manager) {
  std::string json = R"({"Command":"MQCMD_ACTIVITY_TRACE")";
  add_text(json, "ConnectionId", upper_case(security::random_hex()));
  add_text(json, "QueueManager", manager);
  add_text(json, "HostName", host_name());
  add_text(json, "ApplName", application.traceable.name);
  add_text(json, "ApplType", application.type);
  add_text(json, "ApplClass", classes.at(static_cast<int>(application.traceable.of_class)));
  add_text(json, "ApplFunction", application.traceable.function);
  add_number(json, "ProcessId", getpid());
  add_text(json, "UserIdentifier", application.user);
  add_text(json, "ChannelName", application.channel);
  add_text(json, "ConnectionName", application.address);
  return json;
}

int thread_number() {
  static std::atomic<int> threads = 0;
  thread_local const int number = ++threads;
  return number;
}

}  // namespace

TracedMessage TracedMessage::of(const dbq::Message& message) {
  const auto text = [](const char* value) { return value == nullptr ? "" : value; };
  return {message.id,
          message.seq,
          message.body.data() == nullptr ? std::nullopt : std::optional(message.body.size()),
          message.rollbacks,
          message.body,
          text(message.key),
          text(message.dedup),
          text(message.correlation_id),
          text(message.reply_to),
          text(message.sender)};
}

Activity::Activity(Tracer& tracer, Application application)
    : tracer_(tracer), application_(std::move(application)) {
  tracer_.enrol(*this);
  add(Verb::conn, {}, std::nullopt, {});
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a clock that is out of range could make it throw.
Activity::~Activity() {
  disconnect();
  tracer_.withdraw(*this);
}

void Activity::disconnect() {
  add(Verb::disc, {}, std::nullopt, {});
  const std::lock_guard lock(mutex_);
  write_record();
  over_ = true;
  on_ = false;
}

void Activity::configure(const std::optional<definitions::TraceSettings>& settings) {
  const std::lock_guard lock(mutex_);
  write_record();
  on_ = settings && !over_;
  settings_ = settings.value_or(settings_);
  wants_contents_ = on_ && (settings_.level == TraceLevel::high || settings_.data_bytes > 0);
  if (on_ && identity_.empty()) identity_ = identity_of(application_, tracer_.manager_);
}

void Activity::add(Verb verb, std::string_view object, const std::optional<Refusal>& refusal,
                   const TracedMessage& message) {
  const auto now = std::chrono::system_clock::now();
  const std::lock_guard lock(mutex_);
  if (!on_) return;
  if (verb == Verb::get && settings_.stop_on_get && object == trace_queue) {
    write_record();
    over_ = true;
    on_ = false;
    return;
  }
  if (count_++ == 0) {
    began_ = std::chrono::system_clock::to_time_t(now);
    if (settings_.interval.count() > 0) due_ = Clock::now() + settings_.interval;
  }
  const int reason = refusal ? static_cast<int>(refusal->reason) : 0;
  fmt::format_to(
      std::back_inserter(operations_),
      FMT_COMPILE(R"({}{{"OperationId":"MQXF_{}","ThreadId":{},"HighResTime":{},"CompCode":{},"Reason":{})"),
      count_ == 1 ? "" : ",", verbs.at(static_cast<int>(verb)), thread_number(),
      std::chrono::duration_cast<std::chrono::microseconds>(now.time_since_epoch()).count(), reason == 0 ? 0 : 2,
      reason);
  if (!object.empty()) add_object(object);
  if (refusal && settings_.level >= TraceLevel::medium) add_text(operations_, "Error", refusal->text);
  add_message(message);
  operations_ += '}';
  if (count_ == settings_.count || operations_.size() >= record_bytes) write_record();
}

void Activity::add_object(std::string_view object) {
  constexpr std::size_t most_remembered = 256;
  auto known = objects_.find(object);
  if (known == objects_.end()) {
    if (objects_.size() == most_remembered) objects_.clear();
    known = objects_.emplace(object, "").first;
    add_number(known->second, "Hobj", ++handles_);
    add_text(known->second, "ObjectName", object);
  }
  operations_ += known->second;
}

void Activity::add_message(const TracedMessage& message) {
  if (settings_.level >= TraceLevel::medium) {
    if (message.id != 0) add_number(operations_, "MsgId", message.id);
    if (message.seq != 0) add_number(operations_, "Seq", message.seq);
    if (message.length) add_number(operations_, "MsgLength", static_cast<std::int64_t>(*message.length));
    if (message.backouts != 0) add_number(operations_, "BackoutCount", message.backouts);
  }
  if (settings_.level == TraceLevel::high) {
    add_text(operations_, "Key", message.key);
    add_text(operations_, "Dedup", message.dedup);
    add_text(operations_, "CorrelId", message.correlation_id);
    add_text(operations_, "ReplyToQ", message.reply_to);
    add_text(operations_, "Sender", message.sender);
  }
  const std::string_view data = message.body.substr(0, std::min(settings_.data_bytes, most_data_bytes));
  if (data.empty()) return;
  operations_ += R"(,"MessageData":")";
  boost::algorithm::hex(data, std::back_inserter(operations_));
  operations_ += '"';
}

void Activity::write_if_due(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (now >= due_) write_record();
}

void Activity::write_record() {
  if (count_ == 0) return;
  tracer_.post(fmt::format(
      R"({},"SeqNumber":{},"IntervalStart":"{:%FT%TZ}","IntervalEnd":"{:%FT%TZ}","TraceDetail":{},"TraceDataLength":{},"Operations":[{}]}})",
      identity_, records_++, fmt::gmtime(began_),
      fmt::gmtime(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now())),
      static_cast<int>(settings_.level), settings_.data_bytes, operations_));
  operations_ = {};
  count_ = 0;
  due_ = Clock::time_point::max();
}

}  // namespace tpmon::trace
