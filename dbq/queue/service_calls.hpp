#pragma once

// The statements that tpmon runs on a service's behalf, inside its transaction. Most are queued.

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

// These three last until the transaction ends. The second keeps the planner to indexes where there are any.
void queue_time_limit(Pipeline& pipeline, std::chrono::milliseconds limit);
void queue_index_preference(Pipeline& pipeline);
void queue_role(Pipeline& pipeline, const std::string& role);
// Not queued.
std::string current_xid(Pipeline& pipeline);

void queue_put(Pipeline& pipeline, const Purpose& purpose, const Target& target, const Message& message,
               const Timing& timing, Result* result = nullptr);
// Whether there was such a message.
bool cancel_delayed(Pipeline& pipeline, const Purpose& purpose, const std::string& target, const char* dedup);

// The server rejects the message unless the statement returns a row, so the check costs no round trip.
void queue_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                     const char* why);
// Does nothing for a request with no reply-to queue.
void queue_reply(Pipeline& pipeline, const Purpose& purpose, const Message& request, const Message& reply,
                 const char* status = "ok");
// The transaction's later puts get this context, which may be null.
void queue_trace_context(Pipeline& pipeline, const char* context);
// Calls a SQL service by its name, and returns its reply. Not queued.
std::optional<std::string> call_function(Pipeline& pipeline, const Purpose& purpose, const std::string& service,
                                         const Source& source, const Message& message);

// The result has no row for an empty queue, and otherwise seq, length and body. The body is NULL if it is longer
// than `room`, and all three are if the queue is stopped.
void queue_get(Pipeline& pipeline, const Purpose& purpose, const std::string& queue, std::size_t room,
               Result* result);

// The same, and the text of the row's first column is the request's reply, which something must want.
void queue_reply_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                           const char* why, const Message& request, const char* properties);
// The same, but it runs the statement now and returns that text.
std::string value_or_reject(Pipeline& pipeline, const Purpose& purpose, std::string_view sql, Params params,
                            const char* why);

}  // namespace tpmon::dbq
