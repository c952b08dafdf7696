#pragma once

#include <optional>
#include <string>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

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
};

struct Job {
  JobId id{};
  std::int64_t records_in = 0;
  std::optional<std::string> queue;
};

// Makes the job, or returns it as an earlier run left it.
Job open_job(Connection& connection, const std::string& name, const JobFile& file, const JobTerms& terms,
             bool again);

// Rows of dbq.jobs.
Json list_jobs(Connection& connection, const std::optional<std::string>& name);
// Whether it is loading or has messages waiting; nothing when there is no such job.
std::optional<bool> job_is_busy(Connection& connection, const std::string& name);
void forget_job(Connection& connection, const std::string& name, const Actor& actor);

}  // namespace tpmon::dbq
