#pragma once

// An operator's view of the keys that are held or waiting, and changes to them.

#include <optional>
#include <string>
#include <string_view>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

struct KeyFilter {
  std::optional<Target> target;
  std::optional<std::string> key;
  std::optional<std::int64_t> most;  // Of each queue.
};
// Rows of dbq.held_keys.
void list_held_keys(Connection& connection, const KeyFilter& filter, const EachRow& each);
// The keys whose first message is waiting to run again.
void list_waiting_keys(Connection& connection, const KeyFilter& filter, const EachRow& each);

bool is_ordered_by_key(Connection& connection, const Target& target);
// Where a put with this key goes in the group, or in the queue's group. Empty if there is no group.
std::string queue_for_key(Connection& connection, const Target& target, const std::string& key);

// The `held_at` and `cause` that an operator was shown.
struct SeenHold {
  std::string held_at;
  std::string cause;
};
// Throws unless the key still has that hold, and keeps it so for the caller's transaction.
void check_same_hold(Connection& connection, const std::string& queue, const std::string& key,
                     const SeenHold& seen);

// These run in the caller's transaction, and are recorded in the audit log.
bool hold_key(Connection& connection, const std::string& queue, const std::string& key, const Actor& actor);
bool release_key(Connection& connection, const std::string& queue, const std::string& key, const Actor& actor);
// With `only_failed`, an operator's holds stay. Returns how many it released.
std::int64_t release_keys(Connection& connection, const std::string& queue, bool only_failed, const Actor& actor);
// These two release the key too, and return the number of its head. They refuse if that is not `seq`.
Seq skip_key(Connection& connection, const std::string& queue, const std::string& key, std::optional<Seq> seq,
             const Actor& actor);
Seq correct_key(Connection& connection, const std::string& queue, const std::string& key, std::optional<Seq> seq,
                std::string_view body, const Actor& actor);

// Waits until the transactions that have the queue now have ended. Others may begin meanwhile.
void await_transactions(Connection& connection, const std::string& queue);

}  // namespace tpmon::dbq
