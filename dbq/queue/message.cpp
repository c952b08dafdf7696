#include "dbq/queue/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>

namespace tpmon::dbq {
namespace {

constexpr Timestamp postgres_epoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);

}  // namespace

std::optional<Timestamp> Message::expiry_time() const {
  if (!expires_at) return std::nullopt;
  return postgres_epoch + std::chrono::microseconds(boost::endian::load_big_s64(
                              reinterpret_cast<const unsigned char*>(expires_at->data.data())));
}

Array seqs_of(std::span<const Message> messages) {
  Array seqs(Array::Of::bigint);
  for (const Message& message : messages) seqs.add(message.seq);
  return seqs;
}

Message message_at(const Result& rows, int row, int first_column) {
  enum : int {
    body,
    seq,
    id,
    key,
    dedup,
    correlation_id,
    reply_to,
    sender,
    put_at,
    rollbacks,
    job,
    record,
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
    result_job
  };
  const double retry_in_ms = std::bit_cast<double>(rows.integer(row, first_column + retry_in_s)) * 1000;
  return {
      .id = rows.integer(row, first_column + id),
      .seq = rows.integer(row, first_column + seq),
      .body = rows.bytes(row, first_column + body),
      .key = rows.c_string(row, first_column + key),
      .dedup = rows.c_string(row, first_column + dedup),
      .correlation_id = rows.c_string(row, first_column + correlation_id),
      .reply_to = rows.c_string(row, first_column + reply_to),
      .sender = rows.c_string(row, first_column + sender),
      .put_at = postgres_epoch + std::chrono::microseconds(rows.integer(row, first_column + put_at)),
      .rollbacks = rows.as<int>(row, first_column + rollbacks),
      .job = rows.c_string(row, first_column + job),
      .record = rows.integer(row, first_column + record),
      .expires_at = rows.is_null(row, first_column + expires_at)
                        ? std::nullopt
                        : std::optional(Bytes{rows.bytes(row, first_column + expires_at)}),
      .expired = rows.boolean(row, first_column + expired),
      .retry_in = std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(std::max(0.0, retry_in_ms)))),
      .deaths = rows.as<int>(row, first_column + deaths),
      .fault = rows.c_string(row, first_column + fault),
      .envelope = rows.bytes(row, first_column + envelope),
      .header = rows.c_string(row, first_column + header),
      .topic = rows.c_string(row, first_column + topic),
      .properties = rows.c_string(row, first_column + properties),
      .trace_context = rows.c_string(row, first_column + trace_context),
      .call = rows.c_string(row, first_column + call),
      .result_job = rows.is_null(row, first_column + result_job)
                        ? std::nullopt
                        : std::optional(rows.as<JobId>(row, first_column + result_job)),
  };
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
  std::string sql =
      "dbq_store.new_content(NULL, clock_timestamp(), clock_timestamp() + " + place(timing_.expiry) + "::interval";
  sql += ", reply_to => " + place(first.reply_to);
  sql += ", sender => " + place(first.sender);
  sql += ", job_id => " + place(job_);
  sql += ", job => " + place(first.job);
  sql += ", properties => " + place(first.sender == nullptr ? first.properties : nullptr);
  if (is_call_) sql += ", call => gen_random_uuid()";
  if (keeps_results_) sql += ", keeps_result => true";
  sql += ", record => " + place(job_ ? Param(first.record) : Param(std::nullopt)) + ")";
  for (const Param& array : {Param(bodies_), keys_.param(), dedups_.param(), correlation_ids_.param(),
                             Param(envelopes_), properties_.param()})
    sql += ", " + place(array);
  return timing_.due ? sql + ", due => " + place(timing_.due_param()) : sql;
}

}  // namespace tpmon::dbq
