#pragma once

// The memory that the supervisor shares with its children. It is all that is left of a worker that dies.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "dbq/membership/monitors.hpp"
#include "dbq/pg/ids.hpp"
#include "definitions/model.hpp"
#include "monitor/worker/tallies.hpp"

namespace tpmon::worker {

// What one service thread is doing. Only that thread writes it while the worker lives, except for its time limit.
struct alignas(64) Slot {
  enum class Mark { none, signal, exit, asked, overrun };
  static constexpr Clock::time_point no_deadline = Clock::time_point::max();

  std::atomic<Clock::time_point> deadline = no_deadline;
  std::atomic<bool> in_service = false;  // The members below mean something only while this is set.
  std::atomic<Mark> mark = Mark::none;
  long code = 0;  // The signal's number, or the code that the service gave.
  std::atomic<std::size_t> home = 0;
  dbq::QueueId queue{};
  dbq::Seq seq = 0;
  std::int64_t id = 0;
  int deaths = 0;
  std::chrono::milliseconds timeout{0};
  FixedText<49> queue_name;
  FixedText<32> service_name;
  FixedText<512> cobol_error;  // With the mark `exit`: why libcob called it, if it did. It quotes no body.
  // The messages after that one, in a service that takes a batch. Only the pages that are used take memory.
  std::size_t other_count = 0;
  std::array<dbq::Seq, definitions::largest_batch> others;
};

struct SharedState {
  enum class Stage {
    loading,
    loaded,   // Every module is in. The worker waits for the start modes to be applied.
    serving,  // Set by the supervisor.
    ended,    // A normal end.
    left,     // An end without draining.
    failed,
  };

  std::atomic<Stage> stage = Stage::loading;
  std::atomic<dbq::EndRequest> end_request = dbq::EndRequest::none;
  std::atomic<bool> gateway_ready = false;  // Its listeners are open, as far as they can be.
  std::atomic<bool> console_ready = false;

  // Set before the stage becomes `failed`, or `ended` with messages that could not move.
  bool has_error = false;
  Reason reason = Reason::failed;
  FixedText<4096> message;
  FixedText<512> hint;

  Tallies tallies;
  std::atomic<std::uint64_t> worker_deaths = 0;
  std::atomic<std::uint64_t> connections = 0;  // The gateway's.
  std::atomic<std::uint64_t> connections_blocked = 0;

  std::array<Slot, 255> slots;
  std::array<std::atomic<dbq::MonitorId>, 256> instances{};  // The monitor's id in each of its databases.

  void report(const Error& error);
  [[nodiscard]] Error error() const { return {reason, message.get(), hint.get()}; }
  // For the next worker.
  void clear_slots();
};

// Children forked later see the same memory.
std::shared_ptr<SharedState> make_shared_state();

}  // namespace tpmon::worker
