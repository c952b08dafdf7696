#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tpmon::dbq {

enum class QueueId : std::int32_t {};
enum class MonitorId : std::int32_t {};
enum class JobId : std::int32_t {};

// The same as dbq_store.first_temporary_id().
constexpr bool is_temporary(QueueId queue) {
  return queue >= QueueId{1'000'000'000};
}

using Seq = std::int64_t;
using Xid = std::uint64_t;

// The same limit as dbq_store.longest_body(), for refusing input before it is sent.
constexpr std::size_t longest_body_bytes = std::size_t{8} << 20;

// A queue, or a group of them. For a put it may be a topic.
struct Target {
  std::string name;
  bool is_group = false;
  bool is_topic = false;
};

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
