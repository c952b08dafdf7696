#pragma once

// The statements that tpmon runs on a service's behalf, inside its transaction. All are queued.

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "dbq/catalog.hpp"
#include "dbq/reader.hpp"

namespace tpmon::dbq {

struct PutOptions {
  const char* key = nullptr;
  const char* dedup = nullptr;
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::chrono::milliseconds> expiry;
  const char* reply_to = nullptr;
  const char* correlation_id = nullptr;
};

void queue_put(Pipeline& pipeline, const Purpose& purpose, const Target& target, std::string_view body,
               const PutOptions& options);

// The server rejects the message unless the statement returns a row, so the check costs no round trip.
void queue_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                     const char* why);
// Does nothing for a request with no reply-to queue.
void queue_reply(Pipeline& pipeline, const Purpose& purpose, const Message& request, std::string_view body);

// The result has no row for an empty queue, and otherwise seq, length and body. The body is NULL if it is longer
// than `room`, and all three are if the queue is stopped.
void queue_get(Pipeline& pipeline, const Purpose& purpose, const std::string& queue, std::size_t room,
               Result* result);

// Calls a SQL service and delivers its replies.
class FunctionCall {
 public:
  explicit FunctionCall(Function function);

  [[nodiscard]] bool takes_batch() const { return function_.takes_batch; }
  [[nodiscard]] bool replies() const { return function_.replies; }
  // It changes with the function. Given a role, it is empty while that role, or if "" the session's, cannot call
  // it.
  [[nodiscard]] std::string version(Connection& connection, const std::optional<std::string>& role = {}) const;
  // Unless the function takes a batch, `messages` is one message.
  void queue(Pipeline& pipeline, const Purpose& purpose, const Source& source,
             std::span<const Message> messages) const;

 private:
  Function function_;
  std::string plain_;
  std::string replying_;
};

}  // namespace tpmon::dbq
