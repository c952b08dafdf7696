#include <list>

#include "dbq/catalog/control.hpp"
#include "dbq/load/loader.hpp"
#include "dbq/pg/canceller.hpp"
#include "dbq/queue/upkeep.hpp"

namespace tpmon::dbq {
namespace {

class DatabaseSink : public Sink {
 public:
  DatabaseSink(Databases& databases, const Load& request)
      : databases_(databases),
        request_(request),
        target_(request.target),
        home_(target_.is_topic ? manager_home : databases.home_of(target_)),
        connection_(databases.at(home_)) {
    if (!target_.is_group) queue_ = committed_queue_ = target_.name;
    if (!request.job) return;
    locks_.emplace_back(databases.address(home_), *request.job);
    // Two loads under one name meet there, whichever databases they are for.
    if (home_ != manager_home) locks_.emplace_back(databases.address(manager_home), *request.job);
  }

  std::int64_t send(std::span<const Record* const> records, std::int64_t first_number,
                    const std::function<void()>& meanwhile) override {
    const auto given = [](const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; };
    PutBatch batch(request_.timing, job_);
    if (request_.job_terms.keeps_results) batch.keep_results();
    for (const Record* record : records) {
      batch.add({.body = record->body,
                 .key = text_or_null(record->key),
                 .dedup = text_or_null(record->dedup),
                 .correlation_id = given(request_.correlation_id),
                 .reply_to = given(request_.reply_to),
                 .job = given(request_.job),
                 .record = first_number++,
                 .properties = text_or_null(request_.properties)});
    }
    if (!transaction_) transaction_.emplace(connection_);
    if (target_.is_topic) {
      Params params{target_.name};
      const std::string sql =
          "SELECT accepted FROM dbq_store.publish_batch($1, false, " + batch.arguments(params) + ")";
      return connection_.query_while(sql, params, meanwhile).integer();
    }
    Params params{queue_, null_if_empty(target_.is_group ? target_.name : ""), request_.timing.delay};
    const std::string sql = "SELECT * FROM dbq_store.put_chunk($1, $2, $3, " + batch.arguments(params) + ")";
    const Result row = connection_.query_while(sql, params, meanwhile);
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
    check_other_homes(databases_, home_, *request_.job, file, request_.again);
    const Job job = open_job(connection_, *request_.job, file, request_.job_terms, target_, request_.again);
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
  Databases& databases_;
  const Load& request_;
  const Target& target_;
  const std::string home_;
  Connection& connection_;
  std::list<JobLock> locks_;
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
