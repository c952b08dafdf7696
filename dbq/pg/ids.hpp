#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dbq/pg/limits.hpp"

namespace tpmon::dbq {

enum class QueueId : std::int32_t {};
enum class MonitorId : std::int32_t {};
enum class JobId : std::int32_t {};

constexpr bool is_temporary(QueueId queue) {
  return queue >= QueueId{first_temporary_id};
}

using Seq = std::int64_t;
using Xid = std::uint64_t;

// A queue, or a group of them. For a put it may be a topic.
struct Target {
  std::string name;
  bool is_group = false;
  bool is_topic = false;
};

// Some queues by their names, or if it is not given every queue.
using QueueNames = std::optional<std::vector<std::string>>;

// Whose authority counts: a channel's user, or a database role.
struct Principal {
  std::string name;
  bool is_role = false;
};

// Who changes something and why, for the audit log.
struct Actor {
  std::string who;
  std::string why;
};

}  // namespace tpmon::dbq
