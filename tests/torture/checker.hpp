#pragma once

// Judges a run by the promises alone. It reads only text files: the clients' own logs, and the tables that the
// services wrote. Each has a record to a line, with spaces between the fields.
//
//   puts      token transaction target outcome put_at acknowledged_at
//                                   By the writers, on one clock. The target is a queue, or key=KEY for a group.
//                                   Where the order is by key, QUEUE#KEY stands for the queue here and in effects.
//                                   The outcome is committed, rolled_back or unknown.
//   replays   token                 By the operator, before it replays a dead letter.
//   skips     queue                 By the operator, before it skips a message.
//   crashes   queue seq             By a service, before it crashes.
//   effects   token queue attempt   By the services, in the order that they ran.
//   dead      token queue reason    The dead letters at the end.
//   stops     queue reason...       Each time that a queue was read-stopped.
//   overlaps  count                 Services that found another running on their queue.
//
// A token is NAME/ACTION, and is the message's body. The service for NAME/relay puts NAME/relayed.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace torture {

struct History {
  std::string puts, replays, effects, dead, stops, overlaps, skips, crashes;

  static History read(const std::filesystem::path& directory);
};

struct Verdict {
  std::map<std::string, long> counts;
  std::map<std::string, std::vector<std::string>> violations;  // By kind.
};

Verdict check(const History& history);

}  // namespace torture
