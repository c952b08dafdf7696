#pragma once

// What became of messages, on the queues that keep a history.

#include <optional>

#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

struct HistoryFilter {
  std::optional<std::int64_t> id;
  std::optional<std::string> dedup;
  std::optional<std::string> key;
  std::optional<std::string> job;
  std::optional<std::string> queue;
};

// The latest rows of dbq.history, in no order.
Json list_history(Connection& connection, const HistoryFilter& filter, std::int64_t most);
bool keeps_history(Connection& connection);

}  // namespace tpmon::dbq
