#include "services/client/multicast/sequencer.hpp"

namespace tpmon::multicast {
namespace {

constexpr std::size_t overhead = 100;

}  // namespace

void Sequencer::take(const Frame& frame) {
  last_ = std::max(last_, frame.number);
  if (joined_ && frame.number == next_) {
    pass(frame.age, frame.message);
    advance();
  } else if (frame.number >= next_ &&
             held_.try_emplace(frame.number, Held{frame.age, std::string(frame.message)}).second) {
    bytes_held_ += overhead + frame.message.size();
  }
}

void Sequencer::take(const Beat& beat, Age listening) {
  if (!joined_) {
    joined_ = beat.age - listening;
    owed_from_ = *joined_ <= Age(0) ? 1 : beat.last + 1;
    oldest_ = std::min(owed_from_, beat.oldest);
  }
  last_ = std::max(last_, beat.last);
  advance();
}

void Sequencer::give_up_before(std::uint64_t oldest) {
  if (!joined_) return;
  oldest_ = std::max(oldest_, oldest);
  advance();
}

void Sequencer::give_up() {
  if (!joined_) {
    held_.clear();
    bytes_held_ = last_ = 0;
    return;
  }
  give_up_before(last_ + 1);
}

void Sequencer::pass(Age age, std::string_view message) {
  const bool is_new = age >= joined_;
  if (is_new) owed_from_ = std::min(owed_from_, next_);
  ++next_;
  if (is_new || audience_.wants_history) audience_.hear(message);
}

void Sequencer::advance() {
  while (true) {
    if (!held_.empty() && held_.begin()->first == next_) {
      const Held held = std::move(held_.extract(held_.begin()).mapped());
      bytes_held_ -= overhead + held.message.size();
      pass(held.age, held.message);
    } else if (next_ < oldest_) {
      const std::uint64_t from = std::max(next_, owed_from_);
      next_ = held_.empty() ? oldest_ : std::min(oldest_, held_.begin()->first);
      if (next_ > from) audience_.lose(next_ - from);
    } else {
      return;
    }
  }
}

}  // namespace tpmon::multicast
