#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>
#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/queue/databases.hpp"

namespace tpmon::dbq {

// A part left out matches every dead letter.
struct DeadFilter {
  std::optional<std::string> queue;
  std::optional<std::string> job;
  std::optional<std::string> reason;
  std::optional<std::int64_t> id;
  std::optional<std::string> group;  // In place of a queue: any that is or was one of the group's.
  QueueNames among;                  // In place of either.
  std::optional<std::string> words;  // Its id, key, dedup id, job or record, or a part of its error.
};

// Oldest first. Without `bodies`, each body is shown empty.
void list_dead(Connection& connection, const DeadFilter& filter, std::optional<std::int64_t> most, bool bodies,
               const Shown& shown);
struct FoundDead {
  std::vector<Connection*> databases;  // Those that have any.
  Json summary = Json::array();        // Counts by origin and reason.
  std::int64_t count = 0;
};
// Throws if the filter's queue or id is unknown.
FoundDead find_dead(Databases& databases, const DeadFilter& filter);

struct Replay {
  // For one letter.
  std::optional<std::string> new_body;
  std::optional<std::string> new_key;
  // For a reader to make room, each time there is none.
  std::chrono::milliseconds wait{0};
};
// Replays every letter that its queue takes, oldest first, and returns how many. If any is left, it then throws
// with both counts and the cause.
std::int64_t replay_dead(Databases& databases, const DeadFilter& filter, const Replay& replay, const Actor& actor);
// One transaction in each database. Returns how many it took. With `until`, a time, it leaves those that died
// later.
std::int64_t purge_dead(Databases& databases, const DeadFilter& filter, const Actor& actor,
                        const std::optional<std::string>& until = {});

}  // namespace tpmon::dbq
