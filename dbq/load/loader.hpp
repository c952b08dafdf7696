#pragma once

// Bulk put: a file of records goes to a queue, a group or a topic, a chunk to a transaction.

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "dbq/load/files/records.hpp"
#include "dbq/load/jobs.hpp"
#include "dbq/load/load_watch.hpp"
#include "dbq/queue/databases.hpp"
#include "dbq/queue/message.hpp"

namespace tpmon::dbq {

struct Load {
  std::string path = "-";
  RecordFormat format;
  Target target;
  std::optional<std::string> job;
  JobTerms job_terms;
  bool again = false;
  bool atomic = false;
  std::int64_t skip = 0;
  std::chrono::milliseconds wait = std::chrono::seconds(30);  // For room, each time there is none.
  Timing timing;
  std::optional<std::string> reply_to;
  std::optional<std::string> correlation_id;
  std::string properties;  // JSON, or empty.
  std::string who;
  std::function<void(const LoadAdvance&)> on_advance = [](const LoadAdvance&) {};
};

struct Loaded {
  std::int64_t submitted = 0;
  std::int64_t duplicate = 0;
  std::int64_t skipped = 0;  // Put by an earlier run of the job, or passed over on request.
};

// Where the records go. Only a database's has jobs.
class Sink {
 public:
  virtual ~Sink() = default;

  // Adds to the open transaction, or starts one. Returns how many were not duplicates. It may call `meanwhile`.
  virtual std::int64_t send(std::span<const Record* const> records, std::int64_t first_number,
                            const std::function<void()>& meanwhile) = 0;
  // It calls `committing` just before the step that may commit, and lets its error through.
  virtual void commit(const std::function<void()>& committing) = 0;
  virtual void roll_back() = 0;

  // Returns how many records the job's earlier runs have put.
  virtual std::int64_t resume_job(const JobFile& /*file*/) { return 0; }
  // What another thread can call to make a waiting send fail, if there is such a thing.
  [[nodiscard]] virtual std::function<void()> canceller() const { return {}; }
  // Now and then, and before a wait for room.
  virtual void tidy() {}
  // The most that one transaction could ever put.
  virtual std::optional<std::int64_t> capacity() { return std::nullopt; }
  // Returns whether that failure has write-inhibited the target.
  virtual bool inhibit_after(const Error& /*error*/) { return false; }
  // The queue that took a group's keyless records.
  [[nodiscard]] virtual std::optional<std::string> chosen_queue() const { return std::nullopt; }
};

std::unique_ptr<Sink> database_sink(Databases& databases, const Load& request);

// Throws LoadFailure if it fails or is interrupted.
Loaded load(Sink& sink, const Load& request, LoadWatch& watch);

}  // namespace tpmon::dbq
