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
    return request.reply_to != nullptr && (function_.replies || request.call != nullptr);
  }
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
  std::string keeping_;  // For replies that only their jobs want.
};

}  // namespace tpmon::dbq
