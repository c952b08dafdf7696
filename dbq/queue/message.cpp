#include "dbq/queue/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "dbq/pg/record.hpp"

namespace tpmon::dbq {
namespace {

constexpr Timestamp postgres_epoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);

void add_rest(Message& message, const RecordFields& rest) {
  enum : int {
    correlation_id,
    reply_to,
    rollbacks,
    expires_at,
    expired,
    retry_in_s,
    deaths,
    fault,
    envelope,
    header,
    topic,
    properties,
    trace_context,
    call,
    result_job,
    ready_at
  };
  const double retry_in_ms = std::bit_cast<double>(rest.integer(retry_in_s)) * 1000;
  message.correlation_id = rest.c_string(correlation_id);
  message.reply_to = rest.c_string(reply_to);
  message.rollbacks = static_cast<int>(rest.integer(rollbacks));
  if (!rest.is_null(expires_at)) message.expires_at = Bytes{rest.bytes(expires_at)};
  message.expired = rest.boolean(expired);
  message.retry_in = std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(std::max(0.0, retry_in_ms))));
  message.deaths = static_cast<int>(rest.integer(deaths));
  message.fault = rest.c_string(fault);
  if (!rest.is_null(envelope)) message.envelope = rest.bytes(envelope);
  message.header = rest.c_string(header);
  message.topic = rest.c_string(topic);
  message.properties = rest.c_string(properties);
  message.trace_context = rest.c_string(trace_context);
  message.call = rest.c_string(call);
  if (!rest.is_null(result_job)) message.result_job = static_cast<JobId>(rest.integer(result_job));
  if (!rest.is_null(ready_at))
    message.ready_at = postgres_epoch + std::chrono::microseconds(rest.integer(ready_at));
}

}  // namespace

std::optional<Timestamp> Message::expiry_time() const {
  if (!expires_at) return std::nullopt;
  return postgres_epoch + std::chrono::microseconds(binary_integer(expires_at->data));
}

Array seqs_of(std::span<const Message> messages) {
  Array seqs(Array::Of::bigint);
  for (const Message& message : messages) seqs.add(message.seq);
  return seqs;
}

Message message_at(const Result& rows, int row) {
  Message message{.id = rows.integer(row, read_column::id),
                  .seq = rows.integer(row, read_column::seq),
                  .body = rows.bytes(row, read_column::body),
                  .key = rows.c_string(row, read_column::key),
                  .dedup = rows.c_string(row, read_column::dedup),
                  .sender = rows.c_string(row, read_column::sender),
                  .put_at = postgres_epoch + std::chrono::microseconds(rows.integer(row, read_column::put_at)),
                  .job = rows.c_string(row, read_column::job),
                  .record = rows.integer(row, read_column::record)};
  if (!rows.is_null(row, read_column::rest)) add_rest(message, RecordFields(rows.bytes(row, read_column::rest)));
  return message;
}

void PutBatch::Column::add(const char* text) {
  any = any || text != nullptr;
  text == nullptr ? values.add_null() : values.add(text);
}

void PutBatch::add(const Message& message) {
  if (!first_) first_ = message;
  bodies_.add(message.body);
  if (message.sender != nullptr) envelopes_.add(message.envelope);
  if (message.sender != nullptr) properties_.add(message.properties);
  labels_.add(message.labels);
  keys_.add(message.key);
  dedups_.add(message.dedup);
  correlation_ids_.add(message.correlation_id);
}

std::string PutBatch::arguments(Params& params) const {
  const auto place = [&](Param value) {
    params.push_back(std::move(value));
    return fmt::format("${}", params.size());
  };
  const Message first = first_.value_or(Message{});
  std::string expires_at = "clock_timestamp() + " + place(timing_.expiry) + "::interval";
  // One that is past is put all the same, and never read.
  if (timing_.deadline) {
    expires_at = fmt::format("least({}, greatest({}::timestamptz, clock_timestamp() + '1 microsecond'))",
                             expires_at, place(format_time(*timing_.deadline)));
  }
  std::string sql = "dbq_store.new_content(NULL, clock_timestamp(), " + expires_at;
  sql += ", reply_to => " + place(first.reply_to);
  sql += ", sender => " + place(first.sender);
  sql += ", job_id => " + place(job_);
  sql += ", job => " + place(first.job);
  sql += ", properties => " + place(first.sender == nullptr ? first.properties : nullptr);
  if (is_call_) sql += ", call => gen_random_uuid()";
  if (keeps_results_) sql += ", keeps_result => true";
  sql += ", record => " + place(job_ ? Param(first.record) : Param(std::nullopt)) + ")";
  for (const Param& array : {Param(bodies_), keys_.param(), dedups_.param(), correlation_ids_.param(),
                             Param(envelopes_), properties_.param(), labels_.param()})
    sql += ", " + place(array);
  return timing_.due ? sql + ", due => " + place(timing_.due_param()) : sql;
}

}  // namespace tpmon::dbq
