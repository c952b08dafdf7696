#pragma once

#include <span>

#include "dbq/queue/databases.hpp"
#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

// Puts the messages on the queue of the same name in another database, and commits there. The reader's transaction
// stays open for the caller to remove them; should it fail, forwarding them again puts nothing twice.
// The reader's errors are StatementErrors, and the target's are plain Errors.
// `beside_source` is a second connection to the reader's database.
void forward(QueueReader& reader, std::span<const Message> messages, Connection& target, Connection& beside_source);

// Compares what each of the source's queues has sent with its home's receipt, so that a home that has gone back in
// time is noticed even when there is nothing to forward. Returns a line for each that is newly found to lack
// messages.
std::vector<std::string> check_receipts(Databases& databases, const std::string& source);

// Lets forwarding go on after one end has been restored. With `set_aside`, the messages that may have arrived
// already become dead letters. Returns how many did, or nothing if this database has no such doubt about the queue.
std::optional<std::int64_t> resolve_forwarding(Connection& connection, const std::string& queue, bool set_aside,
                                               const Actor& actor);

}  // namespace tpmon::dbq
