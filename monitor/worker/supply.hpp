#pragma once

// Where a turn gets its messages, and what waits when one of them must: the whole queue, or only its key.

#include <memory>
#include <span>

#include "monitor/worker/rules.hpp"
#include "monitor/worker/scheduler.hpp"

namespace tpmon::worker {

using Messages = std::span<const dbq::Message>;

struct Wait {
  std::chrono::milliseconds delay{0};
  bool charged = true;       // It is a back-off, or a retry that the service asked for.
  bool blocked = false;      // Nothing suggests that waiting will end it.
  bool whole_queue = false;  // Any other message would meet the same.
};

// It lasts for one turn. Where a call may return nothing, the turn then goes on with another read.
class Supply {
 public:
  virtual ~Supply() = default;

  // Begins a transaction and reads. If no messages come of it, the transaction has been ended.
  virtual std::optional<TurnEnd> read() = 0;
  [[nodiscard]] virtual Messages messages() const = 0;
  // Those of them that recovery from a failed batch lets run together.
  virtual Messages allowed(Messages messages) = 0;
  // How many to read with the commit, if the thread stays with the lane.
  [[nodiscard]] virtual std::optional<int> read_ahead() const = 0;

  // The first messages have left the queue.
  virtual void note_taken(std::size_t count) = 0;
  // For a batch that failed with no message to charge yet.
  virtual void regroup(Regroup how, const services::Failure& failure, Messages batch) = 0;

  // These concern the first message. Its failures in a row that were not counted:
  virtual int uncharged() = 0;
  virtual void set_uncharged(int count) = 0;
  virtual std::optional<TurnEnd> wait(const Wait& wait) = 0;
  // Its key's hold has committed. Returns whether too many keys may now be held.
  virtual bool note_hold() = 0;

  // With nothing, the connection was lost.
  virtual void end_turn(const std::optional<TurnEnd>& end) = 0;
};

std::unique_ptr<Supply> queue_supply(const Scheduler::Turn& turn, dbq::QueueReader& reader);
std::unique_ptr<Supply> key_supply(Scheduler& scheduler, const Scheduler::Turn& turn, dbq::QueueReader& reader);

}  // namespace tpmon::worker
