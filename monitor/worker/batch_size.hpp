#pragma once

// How many messages a lane should put in a transaction, from the failures that it has met.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tpmon::worker {

class BatchSize {
 public:
  // `batch` is the service's own limit.
  [[nodiscard]] int most(int batch) const;

  void note_taken(std::size_t count);
  // For what any batch of that size is likely to meet again, such as a deadlock.
  void halve(std::size_t failed);
  // One of a batch's messages is bad. Unless `place` tells which, the next batches find it by halving.
  void note_bad_message(std::size_t failed, std::optional<std::size_t> place);

 private:
  std::int64_t ceiling_ = INT32_MAX;
  // The bad message is among this many at the head, or is the last of them.
  std::int64_t suspects_ = 0;
  bool knows_culprit_ = false;
  // In messages: the usual distance between bad ones, and that from the last.
  std::int64_t spacing_ = INT32_MAX;
  std::int64_t since_bad_ = 0;
  int bad_seen_ = 0;
};

}  // namespace tpmon::worker
