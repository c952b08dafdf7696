#pragma once

// Finding the function of a SQL service, and calling it.

#include <optional>
#include <span>
#include <string>

#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

// A SQL service's function.
struct Function {
  enum class Takes { text, bytea, jsonb, message };
  std::string name;  // Qualified and quoted, fit to stand in SQL.
  Takes takes = Takes::text;
  bool takes_batch = false;
  bool replies = false;
  bool replies_bytes = false;
  bool may_be_inlined = false;
};

// Throws Error(Reason::definitions) unless there is exactly one function of that name that can be a service.
Function find_function(Connection& connection, const std::string& name);
// Throws Error(Reason::definitions) unless the session may take that role.
void check_role(Connection& connection, const std::string& role);

// Calls a SQL service and delivers its replies.
class FunctionCall {
 public:
  explicit FunctionCall(Function function);

  [[nodiscard]] bool takes_batch() const { return function_.takes_batch; }
  [[nodiscard]] bool replies_to(const Message& request) const {
    return request.needs_full_reply() && (function_.replies || request.call != nullptr);
  }
  // It changes with the function. Given a role, it is empty while that role, or if "" the session's, cannot call
  // it.
  [[nodiscard]] std::string version(Connection& connection, const std::optional<std::string>& role = {}) const;
  // How many of these, from the first, one statement can serve with a call for each.
  [[nodiscard]] std::size_t most_in_a_row(std::span<const Message> messages) const;
  // `place` is the first message's in its batch.
  void queue(Pipeline& pipeline, std::size_t place, const Source& source, std::span<const Message> messages) const;

 private:
  void queue_in_a_row(Pipeline& pipeline, std::size_t place, const Source& source,
                      std::span<const Message> messages) const;
  [[nodiscard]] Params arguments(const Source& source, std::span<const Message> messages, Array& values) const;
  [[nodiscard]] bool keeps_replies(std::span<const Message> messages) const;

  Function function_;
  std::string plain_;
  std::string replying_;
  std::string keeping_;  // For replies that only their jobs want.
  std::string plain_in_a_row_;
  std::string keeping_in_a_row_;
};

}  // namespace tpmon::dbq
