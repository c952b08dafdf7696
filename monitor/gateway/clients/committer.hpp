#pragma once

// Commits many clients' work in one transaction, and finds whose it was if that fails.

#include <functional>
#include <span>

#include "base/amqp/mq_reason.hpp"
#include "dbq/mq/channel_calls.hpp"

namespace tpmon::gateway {

enum class FeedId : std::uint64_t {};

struct Settlement {
  enum class Kind {
    accepted,
    released,  // It goes back as it was.
    failed,    // It goes back, and counts towards BOTHRESH.
    rejected,
  };

  FeedId feed{};
  dbq::QueueId queue{};
  dbq::Seq seq = 0;
  Kind kind = Kind::accepted;
  std::string error;
};

// All of it commits, or none.
struct Work {
  std::string user;
  std::vector<dbq::Sent> puts;
  std::vector<Settlement> settlements;
  bool is_transaction = false;
  bool is_for_one_queue = false;  // Its address is known not to be a group.
  std::function<void(const std::optional<Refusal>&)> done;
  std::optional<Refusal> refusal;
};

// In order. It sets the refusal of each that failed, and throws only if the database is lost.
void commit_all(dbq::Pipeline& pipeline, std::span<Work> works);

}  // namespace tpmon::gateway
