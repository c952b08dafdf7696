#pragma once

// An operator's changes to queues, for the eedbq commands, MQSC and the console alike.

#include <functional>

#include "dbq/pg/report.hpp"
#include "dbq/queue/databases.hpp"

namespace tpmon::admin {

struct QueueChange {
  // Returns what it did, or nothing if the queue was that way already.
  std::function<std::optional<std::string>(dbq::Connection&, const std::string& queue)> make;
  std::string already;
  bool awaits_reader = false;
  // Whether it also applies to a queue's messages on their way from other databases.
  bool in_transit_too = false;
};

QueueChange stopping(const dbq::Actor& actor);
QueueChange stopping(const dbq::Actor& actor, const std::string& reason);
QueueChange resuming(const dbq::Actor& actor);
// `extent` is one, num or all.
QueueChange skipping(const std::string& extent, std::optional<dbq::Seq> seq, const dbq::Actor& actor);
QueueChange inhibiting(bool on, const dbq::Actor& actor);
QueueChange moving_to(const std::string& reader, bool force, const dbq::Actor& actor);
QueueChange connecting(const std::string& service, const dbq::Actor& actor);
QueueChange releasing(const std::string& service, const dbq::Actor& actor);

// In each database, all of the target's queues change or none does. Returns the queue, changed and result of each.
Json change_queues(dbq::Databases& databases, const dbq::Target& target, const QueueChange& change);
// One database's part of that, in the caller's transaction or in one of its own. Neither waits for a reader.
Json make_change(dbq::Connection& database, const dbq::Target& target, const QueueChange& change);
Json commit_change(dbq::Connection& database, const dbq::Target& target, const QueueChange& change);

}  // namespace tpmon::admin
