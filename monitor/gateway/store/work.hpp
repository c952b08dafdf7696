#pragma once

// What a client asks to have committed.

#include <functional>
#include <memory>

#include "base/amqp/mq_reason.hpp"
#include "dbq/mq/channel_calls.hpp"

namespace tpmon::gateway {

class Distributor;

struct Settlement {
  enum class Kind {
    accepted,
    released,   // It goes back as it was.
    failed,     // It goes back, and counts towards BOTHRESH.
    suspected,  // The same, but it may never have been looked at, so this alone does not set it aside.
    rejected,
  };

  std::shared_ptr<Distributor> from;  // Only the loop's thread may copy it or let go of it.
  dbq::QueueId queue{};
  dbq::Seq seq = 0;
  Kind kind = Kind::accepted;
  std::string error;
  std::string annotations;  // For the message to keep, as dbq_store.back_out() takes them.
};

// All of it commits, or none. A refusal for a broken connection means that nobody knows which.
struct Work {
  std::shared_ptr<const dbq::Author> author;  // One for each client.
  std::vector<dbq::Sent> puts;
  std::vector<Settlement> settlements;
  bool is_transaction = false;
  bool is_for_one_queue = false;  // Its address is known not to be a group.
  std::function<void(const Work&)> done;

  std::optional<Refusal> refusal;
  bool met_lock = false;  // It was not done, since it or its client's earlier work would have had to wait.

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = 0;
    for (const dbq::Sent& sent : puts) sum += sent.bytes();
    return sum;
  }
};

inline bool is_unknown(const std::optional<Refusal>& outcome) {
  return outcome && outcome->reason == MqReason::connection_broken;
}

}  // namespace tpmon::gateway
