#pragma once

// What became of messages, on the queues that keep a history.

#include <optional>
#include <span>

#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

struct HistoryFilter {
  std::optional<std::int64_t> id;
  std::optional<std::string> dedup;
  std::optional<std::string> key;
  std::optional<std::string> job;
  std::optional<std::string> queue;
};

// Gives the latest rows of the databases' dbq.history, the oldest first and those that still wait last. Returns
// whether there are earlier ones.
bool list_history(std::span<Connection* const> databases, const HistoryFilter& filter, std::int64_t most,
                  const EachRow& each);
bool keeps_history(Connection& connection);

}  // namespace tpmon::dbq
