#include <fmt/core.h>

#include "base/values.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/load/loader.hpp"
#include "dbq/pg/canceller.hpp"
#include "dbq/queue/upkeep.hpp"

namespace tpmon::dbq {
namespace {

// The flags that decide what a record becomes. A job's later runs must repeat them.
std::string options_of(const Load& request) {
  std::string text;
  const auto add = [&](const char* flag, const std::optional<std::string>& value) {
    if (value) text += fmt::format("{}{} {}", text.empty() ? "" : " ", flag, *value);
  };
  const RecordFormat& format = request.format;
  add("--key", format.key);
  add("--key-field", format.key_field);
  if (format.key_bytes) add("--key-bytes", fmt::format("{}-{}", format.key_bytes->from, format.key_bytes->to));
  add("--dedup", format.dedup);
  add("--dedup-field", format.dedup_field);
  if (request.delay) add("--delay", format_duration(*request.delay));
  if (request.expiry) add("--expiry", format_duration(*request.expiry));
  add("--reply-to", request.reply_to);
  add("--correlation-id", request.correlation_id);
  return text;
}

class DatabaseSink : public Sink {
 public:
  DatabaseSink(Databases& databases, const Load& request)
      : request_(request),
        target_(request.target),
        home_(target_.is_topic ? manager_home : databases.home_of(target_)),
        connection_(databases.at(home_)) {
    if (!target_.is_group) queue_ = committed_queue_ = target_.name;
    if (request.job) lock_.emplace(databases.address(home_), *request.job);
  }

  std::int64_t send(std::span<const Record* const> records, std::int64_t first_number,
                    const std::function<void()>& meanwhile) override {
    Array bodies(Array::Of::bytea);
    Array keys(Array::Of::text);
    Array dedups(Array::Of::text);
    for (const Record* record : records) {
      bodies.add(record->body);
      keys.add(record->key);
      dedups.add(record->dedup);
    }
    const Param key_array = request_.format.has_key() ? Param(keys) : Param(std::nullopt);
    const Param dedup_array = request_.format.has_dedup() ? Param(dedups) : Param(std::nullopt);
    if (!transaction_) transaction_.emplace(connection_);
    if (target_.is_topic) {
      return connection_
          .query_while(
              "SELECT accepted FROM dbq_store.publish_batch(NULL, $1, $2, $3, $4, array_fill($5::text, "
              "ARRAY[cardinality($2::bytea[])]), $6, $7)",
              {target_.name, bodies, key_array, dedup_array, request_.correlation_id, request_.expiry,
               request_.reply_to},
              meanwhile)
          .integer();
    }
    const Result row = connection_.query_while(
        "SELECT * FROM dbq_store.put_chunk($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        {queue_, null_if_empty(target_.is_group ? target_.name : ""), bodies, key_array, dedup_array,
         request_.delay, request_.expiry, request_.reply_to, request_.correlation_id, job_, first_number},
        meanwhile);
    if (!row.is_null(0, 0)) queue_ = row.text(0, 0);
    return row.integer(0, 1);
  }

  void commit(const std::function<void()>& committing) override {
    committing();
    if (transaction_) transaction_->commit();
    transaction_.reset();
    committed_queue_ = queue_;
  }

  void roll_back() override {
    transaction_.reset();
    queue_ = committed_queue_;
  }

  std::int64_t resume_job(const JobFile& file) override {
    const Job job = open_job(connection_, *request_.job, file, target_, options_of(request_), request_.again);
    job_ = job.id;
    if (job.queue) queue_ = committed_queue_ = job.queue;
    return job.records_in;
  }

  [[nodiscard]] std::function<void()> canceller() const override { return canceller_of(connection_); }

  // With no monitor running, nothing else keeps the depth cheap to read.
  void tidy() override {
    target_.is_topic ? take_overdue_censuses(connection_) : take_census(connection_, target_);
  }

  std::optional<std::int64_t> capacity() override {
    const Result room = connection_.query(
        "SELECT CASE WHEN $3 THEN sum(capacity) ELSE max(capacity) END FROM dbq_store.queues_of($1, $2)"
        " HAVING bool_and(capacity IS NOT NULL)",
        {target_.name, target_.is_group, request_.format.has_key()});
    return room.rows() == 0 || target_.is_topic ? std::nullopt : std::optional(room.integer());
  }

  bool inhibit_after(const Error& error) override {
    return !target_.is_topic && inhibit_on_fault(connection_, target_, error, request_.who);
  }

  [[nodiscard]] std::optional<std::string> chosen_queue() const override {
    return target_.is_group ? committed_queue_ : std::nullopt;
  }

 private:
  const Load& request_;
  const Target& target_;
  const std::string home_;
  Connection& connection_;
  std::optional<JobLock> lock_;
  std::optional<JobId> job_;
  std::optional<std::string> queue_;
  std::optional<std::string> committed_queue_;
  std::optional<Transaction> transaction_;
};

}  // namespace

std::unique_ptr<Sink> database_sink(Databases& databases, const Load& request) {
  return std::make_unique<DatabaseSink>(databases, request);
}

}  // namespace tpmon::dbq
