#pragma once

// A message's fields, and how they travel to and from the database.

#include <chrono>
#include <optional>
#include <span>
#include <string_view>

#include "base/values.hpp"
#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// It only points to its text and body. Those of one that was read last until the reader's next read. An absent text
// is null. One that is to be put needs only the fields that its sender chooses.
struct Message {
  std::int64_t id = 0;
  Seq seq = 0;
  std::string_view body;  // Followed by a NUL.
  const char* key = nullptr;
  const char* dedup = nullptr;
  const char* correlation_id = nullptr;
  const char* reply_to = nullptr;
  const char* sender = nullptr;
  Timestamp put_at;
  std::optional<Timestamp> ready_at;  // When it came due or was replayed.
  int rollbacks = 0;
  const char* job = nullptr;
  std::int64_t record = 0;
  std::optional<Bytes> expires_at;  // A binary timestamptz, to hand on to a reply.
  bool expired = false;
  std::chrono::milliseconds retry_in{0};
  int deaths = 0;
  const char* fault = nullptr;
  // NOLINTNEXTLINE(readability-redundant-string-init): its data is never null, as a result's bytes are not.
  std::string_view envelope = "";  // What a channel's client sent beside the body.
  const char* header = nullptr;    // JSON.
  const char* topic = nullptr;
  const char* properties = nullptr;      // JSON.
  const char* labels = nullptr;          // JSON, of a message that a client sends. They are not read back.
  const char* trace_context = nullptr;   // Those of them that pass on.
  const char* call = nullptr;            // Set if its sender is waiting for a reply.
  std::optional<JobId> result_job;       // Set if its job keeps its reply.
  std::optional<QueueId> reply_kept_by;  // Set if its queue's history does.

  // Whether more than its job's results wants its reply.
  [[nodiscard]] bool needs_full_reply() const { return reply_to != nullptr || reply_kept_by; }
  [[nodiscard]] bool wants_reply() const { return needs_full_reply() || result_job; }
  [[nodiscard]] std::optional<Timestamp> expiry_time() const;
};

// When a message that is put may be read.
struct Timing {
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::chrono::milliseconds> expiry;
  std::optional<Timestamp> due;
  std::optional<Timestamp> deadline;  // It expires then, if that is sooner.

  bool operator==(const Timing&) const = default;
  [[nodiscard]] Param due_param() const { return due ? Param(format_time(*due)) : Param(std::nullopt); }
};

inline const char* text_or_null(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

Array seqs_of(std::span<const Message> messages);

// The columns of dbq_store.read.
namespace read_column {
enum : int { rest, length, body, seq, id, key, dedup, sender, put_at, job, record };
}  // namespace read_column

// From a row of dbq_store.read, in binary format.
Message message_at(const Result& rows, int row);

// Messages that one statement puts. They have the first one's sender, reply-to queue and job. Unless a channel's
// user sent them, they have its properties too.
class PutBatch {
 public:
  explicit PutBatch(const Timing& timing, std::optional<JobId> job = {}) : timing_(timing), job_(job) {}

  void add(const Message& message);
  // For a batch of one.
  void make_call() { is_call_ = true; }
  void keep_results() { keeps_results_ = true; }

  // Adds its values to a statement's, and returns the SQL for them: the arguments of dbq_store.new_batch(), and
  // then any due time, which the callers of that take.
  std::string arguments(Params& params) const;

 private:
  // An array that is NULL until one of its elements is not.
  struct Column {
    void add(const char* text);
    [[nodiscard]] Param param() const { return any ? Param(values) : Param(std::nullopt); }

    Array values{Array::Of::text};
    bool any = false;
  };

  Timing timing_;
  std::optional<JobId> job_;
  std::optional<Message> first_;
  Array bodies_{Array::Of::bytea};
  Array envelopes_{Array::Of::bytea};
  Column keys_;
  Column dedups_;
  Column correlation_ids_;
  Column properties_{Array(Array::Of::bytea)};
  Column labels_{Array(Array::Of::bytea)};
  bool is_call_ = false;
  bool keeps_results_ = false;
};

}  // namespace tpmon::dbq
