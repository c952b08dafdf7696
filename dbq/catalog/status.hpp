#pragma once

// Reports on the queues, and on the system as a whole.

#include <optional>
#include <string>
#include <vector>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

struct QueueFilter {
  std::optional<Target> target;
  std::optional<std::string> reader;
};

// Rows of dbq.queues.
Json list_queues(Connection& connection, const QueueFilter& filter);

// One object of counts: queues, waiting, stopped, blocked, inhibited and dead_letters.
Json totals(Connection& connection);
// With those on a DEADQ.
std::int64_t count_dead_letters(Connection& connection);
std::int64_t count_monitors(Connection& connection);
// What holds back vacuum most, as holder and transactions; null if nothing has done so for long.
Json oldest_snapshot(Connection& connection);
// The age of the oldest open transaction that this role can see, in seconds, and of the oldest snapshot, in
// transactions.
Json oldest_transaction(Connection& connection);
// The channel, type and state of each channel. One that waits to be dialled is AVAILABLE unless it is stopped.
Json channel_states(Connection& connection);
// It rises with each change to an object, a channel authentication record, a user or an authority.
std::int64_t object_revision(Connection& connection);
std::string manager_name(Connection& connection);
// The names of the definitions that have been applied, and of any other reader of a queue.
std::vector<std::string> reader_names(Connection& connection);

struct AuditFilter {
  std::optional<std::string> queue;
  std::optional<std::string> words;  // A part of the entry's text.
  QueueNames keys_of;                // It leaves out the entries that name a key of any other queue.
};
// The newest `most` entries, oldest first.
void list_audit(Connection& connection, const AuditFilter& filter, std::int64_t most, const EachRow& each);

}  // namespace tpmon::dbq
