#include "monitor/worker/batch_size.hpp"

#include <algorithm>

namespace tpmon::worker {
namespace {

// A bad message wastes about two batches, so this many should pass between two of them.
constexpr std::int64_t batches_between_failures = 8;

}  // namespace

int BatchSize::most(int batch) const {
  std::int64_t size = std::max(spacing_, since_bad_) / batches_between_failures;
  if (suspects_ > 0) size = knows_culprit_ ? suspects_ - 1 : suspects_ / 2;
  return static_cast<int>(std::clamp<std::int64_t>(std::min(size, ceiling_), 1, batch));
}

void BatchSize::note_taken(std::size_t count) {
  const auto taken = static_cast<std::int64_t>(count);
  suspects_ = std::max<std::int64_t>(0, suspects_ - taken);
  since_bad_ += taken;
  // Regained slowly, since what halved it is likely to be still there.
  if (ceiling_ < INT32_MAX) ceiling_ += 1 + ceiling_ / 8;
}

void BatchSize::halve(std::size_t failed) {
  ceiling_ = static_cast<std::int64_t>(failed / 2);
}

void BatchSize::note_bad_message(std::size_t failed, std::optional<std::size_t> place) {
  // One alone says nothing of how often they come.
  if (suspects_ == 0) {
    bad_seen_ = std::min(bad_seen_ + 1, 3);
    if (bad_seen_ > 1) spacing_ = bad_seen_ == 2 ? since_bad_ : (spacing_ + since_bad_) / 2;
    since_bad_ = 0;
  }
  knows_culprit_ = place.has_value();
  suspects_ = static_cast<std::int64_t>(place ? *place + 1 : failed);
}

}  // namespace tpmon::worker
