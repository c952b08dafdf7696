#pragma once

// What each service has done on each queue since the monitor started. It is in the shared state, so it outlasts a
// worker.

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <span>

#include "dbq/queue/message.hpp"
#include "monitor/worker/fixed_text.hpp"

namespace tpmon::worker {

struct Tally {
  using Count = std::atomic<std::uint64_t>;
  static constexpr std::array bounds_s{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0};

  FixedText<49> queue;
  FixedText<32> service;
  Count processed = 0;
  Count rollbacks = 0;
  Count dead = 0;
  Count rejected = 0;  // Of the dead.
  Count failed = 0;    // The other dead, and those that moved to a BOQNAME.
  Count holds = 0;
  Count stops = 0;
  Count busy_ns = 0;
  Count wait_us = 0;  // Of those that were processed.
  // Since the supervisor last took them.
  Count longest_wait_us = 0;
  Count longest_busy_ns = 0;
  std::array<Count, bounds_s.size() + 1> transactions{};  // By the first bound that their time was within.

  void note_transaction(std::chrono::nanoseconds time);
  // `started` is when their transaction did.
  void note_processed(std::span<const dbq::Message> messages, Timestamp started);
};

class Tallies {
 public:
  // It leaves the room untouched, so that only what is used takes memory.
  Tallies() {}  // NOLINT(modernize-use-equals-default)

  [[nodiscard]] std::span<Tally> all();
  [[nodiscard]] std::uint64_t total(Tally::Count Tally::*count);
  // Once the room is used up, the last one takes the rest.
  Tally& add(const std::string& queue, const std::string& service);

 private:
  static constexpr std::size_t most = 65'536;
  std::atomic<std::size_t> used_ = 0;
  union {
    std::array<Tally, most> room_;
  };
};

// A worker's index of them.
class TallyBook {
 public:
  explicit TallyBook(Tallies& tallies);
  Tally& find(const std::string& queue, const std::string& service);

 private:
  Tallies& tallies_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Tally*> known_;
};

}  // namespace tpmon::worker
