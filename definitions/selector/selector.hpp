#pragma once

// A message selector, in JMS's subset of SQL-92.
//
// It becomes a predicate in PostgreSQL's JSON path language, whose logic has the same three values. That is only
// ever passed as a value, and is matched against what dbq_store.selectable() makes of a message.

#include <string>
#include <string_view>
#include <vector>

namespace tpmon::selector {

constexpr std::size_t longest_bytes = 10'240;

// If it has any, a message can match only with one of them.
struct Ids {
  std::vector<std::string> correlation_ids;
  std::vector<std::string> message_ids;

  [[nodiscard]] bool empty() const { return correlation_ids.empty() && message_ids.empty(); }
};

// An empty one selects every message.
struct Selector {
  std::string text;  // As it was written, with at most one blank between its words.
  std::string predicate;
  Ids ids;

  [[nodiscard]] bool empty() const { return text.empty(); }
};

// Throws Error(Reason::usage).
Selector parse(std::string_view text);

}  // namespace tpmon::selector
