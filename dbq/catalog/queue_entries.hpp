#pragma once

// The catalog as a running monitor needs it.

#include <array>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"
#include "definitions/model.hpp"

namespace tpmon::dbq {

// As the catalog has them, in the order of definitions::LimitAction.
inline constexpr std::array limit_action_names{"stop", "dead_letter", "hold"};

struct QueueEntry {
  QueueId id{};
  std::string name;
  std::int64_t revision = 0;
  std::string group;
  int capacity = 0;  // Zero is unlimited.
  // Whether the reader that asked should be taking its messages now: it has a service, and is not stopped.
  bool served = false;
  // Set if that reader's monitors share the queue, stopped or not: its group and service.
  std::string pool;
  std::string forward_to;
  int priority = 0;
  int rollback_retry_count = 0;
  definitions::LimitAction on_rollback_limit = definitions::LimitAction::stop;
  std::optional<int> backout_threshold;  // BOTHRESH.
  int fault_level = 1;
  definitions::Service service;
  bool by_key = false;
  int max_held_keys = 0;
  std::string pace;             // The sequence that counts its service's calls, if that has a rate.
  std::int64_t generation = 0;  // Its service's processes are replaced when this changes.
};

// The queues that have changed since the revision, in order of revision.
std::vector<QueueEntry> queues_since(Connection& connection, const std::string& reader, std::int64_t revision);

}  // namespace tpmon::dbq
