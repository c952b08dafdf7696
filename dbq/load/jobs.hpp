#pragma once

#include <optional>
#include <string>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/queue/databases.hpp"

namespace tpmon::dbq {

// Shuts out other runs of the job for as long as it lives; throws if one is running.
// It is an open transaction on a connection of its own, which holds no snapshot and works through a pooler.
class JobLock {
 public:
  JobLock(const std::string& database, const std::string& job);

 private:
  Connection connection_;
  Transaction transaction_;
};

struct JobFile {
  std::string path;
  std::string digest;
  std::int64_t records = 0;
};

// What a rerun must repeat, in the words in which it is to be told so.
struct JobTerms {
  std::string target;
  std::string options;
  bool keeps_results = false;
  std::optional<std::string> then_queue;
};

struct Job {
  JobId id{};
  std::int64_t records_in = 0;
  std::optional<std::string> queue;
};

// Makes the job, or returns it as an earlier run left it.
Job open_job(Connection& connection, const std::string& name, const JobFile& file, const JobTerms& terms,
             const Target& target, bool again);

// Throws if a new job in that home would have the name of one in another or, unless `again`, its file.
void check_other_homes(Databases& databases, const std::string& home, const std::string& name, const JobFile& file,
                       bool again);

// Rows of dbq.jobs.
void list_jobs(Connection& connection, const EachRow& each);
// The newest `most` of those whose name has the words in it, and whose queues are all `among` those given.
Json newest_jobs(Connection& connection, const QueueNames& among, const std::optional<std::string>& words,
                 std::int64_t most);
std::vector<std::string> queues_of_job(Connection& connection, const std::string& name);
Json show_job(Connection& connection, const std::string& name);
// Whether it is loading, has messages waiting or has yet to tell its end; nothing when there is no such job.
// It throws if the session's role lacks the authority on the job's target.
std::optional<bool> job_is_busy(Connection& connection, const std::string& name,
                                const std::string& authority = "dsp");
// The jobs whose dead letters have been replayed since their end was told, and how many.
std::map<std::string, std::int64_t> late_replays(Databases& databases);

struct JobResult {
  std::int64_t record = 0;
  std::string_view outcome;
  std::optional<std::string_view> reply;
  std::optional<std::string_view> error;
};
struct ResultRange {
  std::optional<std::string> outcome;  // Or "unprocessed", for every other than processed.
  std::int64_t skipped = 0;
  std::optional<std::int64_t> most;
};
// In the order of the job's file, from one snapshot.
void stream_results(Connection& connection, const std::string& name, const ResultRange& range,
                    const std::function<void(const JobResult&)>& each);

// How many messages it withdrew; nothing if the job had already ended. It waits that long for each queue.
std::optional<std::int64_t> cancel_job(Connection& connection, const std::string& name,
                                       std::chrono::milliseconds patience, const Actor& actor);
void forget_job(Connection& connection, const std::string& name, const Actor& actor);

}  // namespace tpmon::dbq
