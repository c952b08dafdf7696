#include "monitor/worker/tallies.hpp"

#include <algorithm>

namespace tpmon::worker {
namespace {

void raise_to(Tally::Count& longest, std::uint64_t time) {
  for (std::uint64_t known = longest; known < time && !longest.compare_exchange_weak(known, time);) {
  }
}

}  // namespace

void Tally::note_processed(std::span<const dbq::Message> messages, Timestamp started) {
  std::uint64_t total_us = 0;
  for (const dbq::Message& message : messages) {
    // The server's clock may be ahead of this host's.
    const std::int64_t waited_us =
        std::max<std::int64_t>(0, (started - message.ready_at.value_or(message.put_at)).count());
    total_us += waited_us;
    raise_to(longest_wait_us, waited_us);
  }
  wait_us += total_us;
  processed += messages.size();
}

void Tally::note_transaction(std::chrono::nanoseconds time) {
  busy_ns += time.count();
  raise_to(longest_busy_ns, time.count());
  ++transactions.at(std::ranges::lower_bound(bounds_s, std::chrono::duration<double>(time).count()) -
                    bounds_s.begin());
}

// Bounded, because a faulty service may have written over the count.
std::span<Tally> Tallies::all() {
  return {room_.data(), std::min(used_.load(), most)};
}

std::uint64_t Tallies::total(Tally::Count Tally::*count) {
  std::uint64_t sum = 0;
  for (const Tally& tally : all()) sum += tally.*count;
  return sum;
}

Tally& Tallies::add(const std::string& queue, const std::string& service) {
  const std::size_t place = used_;
  if (place >= most) return room_.back();
  Tally& tally = *new (&room_.at(place)) Tally;
  tally.queue.set(place + 1 == most ? "(others)" : queue);
  tally.service.set(service);
  used_ = place + 1;
  return tally;
}

TallyBook::TallyBook(Tallies& tallies) : tallies_(tallies) {
  for (Tally& tally : tallies.all()) known_[{tally.queue.get(), tally.service.get()}] = &tally;
}

Tally& TallyBook::find(const std::string& queue, const std::string& service) {
  const std::lock_guard lock(mutex_);
  Tally*& tally = known_[{queue, service}];
  if (tally == nullptr) tally = &tallies_.add(queue, service);
  return *tally;
}

}  // namespace tpmon::worker
