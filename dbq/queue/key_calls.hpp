#pragma once

// The statements of a queue's dispatcher, and of the transactions that it deals to. A failed one throws
// StatementError.

#include <optional>
#include <string>
#include <vector>

#include "dbq/queue/key_window.hpp"
#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

// Whether a dispatcher may act. It is stale once another has taken the queue, or the server has crashed.
enum class Standing { current, stale, must_wait };

// The dispatcher's token, or nothing if it must try again.
std::optional<std::string> fence_keys(Pipeline& pipeline, const Source& source);

struct Takeover {
  Seq first_unparked = 0;
  Seq last_parked = 0;
};
// Tells the window of every key that has parked messages. Nothing while an earlier dispatcher's transactions are
// open.
std::optional<Takeover> take_over_keys(Pipeline& pipeline, QueueId queue, KeyWindow& window);

struct RefillRequest {
  Chores chores;
  int most_each = 0;  // Parked numbers for each key of the chores.
  int most_met = 0;   // Zero for no forward read.
};
struct Refill {
  Standing standing = Standing::must_wait;
  std::vector<std::string> released;
  std::vector<std::vector<Seq>> loaded;  // Parallel to the keys of the chores.
  std::vector<std::pair<std::string, Seq>> met;
  bool reached_tail = false;
};
// Does the chores and reads forward, in one transaction, and moves the floor past what it met.
Refill refill_keys(Pipeline& pipeline, QueueId queue, const std::string& token, const RefillRequest& request,
                   ScanFloor& floor);

struct Entry {
  Standing standing = Standing::must_wait;
  ReadState read = ReadState::taken;
  std::vector<std::string> held;
};
// Begins a transaction for the hand, which the caller must end, and has the reader read its messages.
Entry enter_keys(QueueReader& reader, const std::string& token, const Hand& hand);
// Whether the messages that were read will stay until the transaction ends.
bool keep_from_expiring(QueueReader& reader);

enum class HeldBy { service, rollback_limit };
// These two are queued, and take effect with the commit.
void queue_hold(QueueReader& reader, const Message& message, HeldBy by, const std::string& cause,
                const std::string& who);
void queue_blame(QueueReader& reader, const Message& message);
// The keys that no operator has held.
std::int64_t count_failed_keys(Pipeline& pipeline, QueueId queue);

// Books calls of a service that has a rate, and returns how long it is until the first.
std::chrono::microseconds book_calls(Pipeline& pipeline, const std::string& pace, std::size_t calls,
                                     std::chrono::nanoseconds each, std::chrono::microseconds horizon);

}  // namespace tpmon::dbq
