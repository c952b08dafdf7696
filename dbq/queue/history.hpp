#pragma once

// Where messages are, and what became of them.

#include <optional>
#include <span>

#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

// Those of an entry that are kept.
struct Bodies {
  std::optional<std::string_view> body;
  std::optional<std::string_view> reply;
};
using EachEntry = std::function<void(Json fields, Bodies bodies)>;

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
                  const EachEntry& each);
// Whether the queue does, or with none given any that the session may browse.
bool keeps_history(Connection& connection, const std::optional<std::string>& queue);

// The messages whose id, dedup id or key is `words`, wherever they are, and what became of those that have gone. It
// gives up to `most` from each place, those that are still somewhere first.
void find_messages(Connection& connection, const std::string& words, const QueueNames& among, std::int64_t most,
                   const EachEntry& each);

}  // namespace tpmon::dbq
