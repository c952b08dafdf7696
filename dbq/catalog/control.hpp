#pragma once

// Changes to a queue's state. Each returns whether it changed anything, and is recorded in the audit log if so.

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// Runs a statement whose last two values are who acts, and why.
Result call_as(const Actor& actor, Connection& connection, const char* sql, Params params);

struct Member {
  std::string name;
  bool in_transit = false;  // Its home is another database.
};
// The queue, or the group's queues, as far as this database has them.
std::vector<Member> queues_of(Connection& connection, const Target& target);

// These run in the caller's transaction.
bool stop_queue(Connection& connection, const std::string& queue, const std::string& reason, bool by_command,
                const Actor& actor);
bool start_queue(Connection& connection, const std::string& queue, const Actor& actor);
bool inhibit_queue(Connection& connection, const std::string& queue, bool inhibit, const Actor& actor);
bool change_reader(Connection& connection, const std::string& queue, const std::string& reader, bool force,
                   const Actor& actor);
bool connect_service(Connection& connection, const std::string& queue, const std::string& service,
                     const Actor& actor);
bool release_service(Connection& connection, const std::string& queue, const std::string& service,
                     const Actor& actor);
// `extent` is one, num or all. Returns how many became dead letters.
std::int64_t skip(Connection& connection, const std::string& queue, const std::string& extent,
                  std::optional<Seq> seq, const Actor& actor);

// Call after the change has committed. From then on no transaction, however old, acts on the earlier state.
void announce(Connection& connection);
// Waits until the transaction that has the queue now, if any, has ended.
void await_reader(Connection& connection, const std::string& queue);

// After a put has failed, and outside its transaction: write-inhibits the target if the error was a write fault
// and its definitions ask for that. Returns whether it did.
bool inhibit_on_fault(Connection& connection, const Target& target, const Error& error, const std::string& who);

// Takes all that a retired queue or group has kept to another, in one transaction. Returns the counts for each
// queue. Without `behind`, it refuses to put a message behind a later one of its key.
Json move_messages(Connection& connection, const Target& from, const Target& to, bool behind, const Actor& actor);

}  // namespace tpmon::dbq
