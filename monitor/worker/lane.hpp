#pragma once

// A queue as one thread of the worker serves it. A queue that is ordered by key has several lanes.

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "dbq/catalog/queue_entries.hpp"
#include "dbq/membership/monitors.hpp"
#include "dbq/queue/key_window.hpp"
#include "dbq/queue/reader.hpp"
#include "monitor/worker/batch_size.hpp"
#include "monitor/worker/rate_limit.hpp"
#include "monitor/worker/service_trace.hpp"
#include "monitor/worker/shared_state.hpp"
#include "monitor/worker/tallies.hpp"
#include "services/runtime/process/service.hpp"

namespace tpmon::worker {

class KeyDispatcher;
struct Tenure;

// How long to leave a queue that another transaction has, or that another dispatcher has taken.
constexpr std::chrono::milliseconds pause_when_taken{20};
constexpr std::chrono::milliseconds pause_when_stale{100};
// A message that will not run again for longer than this counts as blocked.
constexpr std::chrono::minutes longest_worth_waiting{1};

// The queue's entry in the catalog and the code that serves it. A change makes a new one.
struct Plan {
  dbq::QueueEntry queue;
  dbq::Source source;
  std::shared_ptr<const services::Service> service;
  std::shared_ptr<KeyDispatcher> dispatcher;  // If it is ordered by key.
  int lanes = 1;
  std::shared_ptr<const services::ProcessService> processes;  // In place of `service`.

  [[nodiscard]] bool is_exclusive() const { return service && service->exclusive(); }
};

// A hand, and the tenure under which it was dealt.
struct Deal {
  std::shared_ptr<Tenure> tenure;
  dbq::Hand hand;
  Clock::time_point dealt_at;
};

// The server that a scan floor was built on. After a crash or a failover numbers may be drawn again, so a floor
// is dropped whenever any connection has had to be made anew.
struct ServerMark {
  std::uint64_t connections_made = 0;
  std::string started_at;
  std::string counting_since;  // Crash recovery resets the server's statistics.
  bool operator==(const ServerMark&) const = default;
};

// What the thread that has the lane remembers of it. All of it can be lost without harm.
struct LaneMemory {
  struct Pending {
    Pending(const dbq::Message& message, services::Failure what, ServerMark where)
        : seq(message.seq),
          id(message.id),
          put_at(message.put_at),
          rollbacks(message.rollbacks),
          body_hash(std::hash<std::string_view>{}(message.body)),
          failure(std::move(what)),
          server(std::move(where)) {}

    // Meanwhile another monitor may have run the message, an operator have corrected it, or a failover have given
    // its number to another.
    [[nodiscard]] bool is_about(const dbq::Message& message) const {
      return message.seq == seq && message.id == id && message.put_at == put_at && message.rollbacks == rollbacks &&
             std::hash<std::string_view>{}(message.body) == body_hash;
    }

    dbq::Seq seq;
    std::int64_t id;
    Timestamp put_at;
    int rollbacks;
    std::size_t body_hash;
    services::Failure failure;
    ServerMark server;
  };

  std::optional<dbq::ScanFloor> floor;
  ServerMark server;
  std::int64_t revision = 0;  // Of the plan under which the floor was built.
  services::Pace pace;
  RateLimit rate_limit;
  std::optional<Pending> pending;  // Judged when its message comes to the head.
  BatchSize batch_size;
  dbq::Seq singly_through = 0;
  dbq::Seq comes_first = 0;  // It failed in the middle of a batch, so it must begin one.
  int uncharged = 0;
  bool blocked = false;
  std::string last_wait;  // Logged once, however long it lasts.

  // A deal is kept from one turn to the next only while its message waits to run apart, or for the service's rate.
  std::optional<Deal> deal;
  std::weak_ptr<KeyDispatcher> dealer;

  // These two are for the service that is named.
  std::optional<std::string> service;
  Tally* tally = nullptr;
  std::unique_ptr<ServiceTrace> trace;
};

// From which other messages a lane's next one must run apart.
enum class CrashIsolation { none, from_suspects, from_all };

struct Lane {
  Lane(std::size_t home_place, dbq::QueueId queue) : home(home_place), id(queue) {}

  const std::size_t home;
  const dbq::QueueId id;
  // Set when the plan changes or the monitor is leaving: the batch in progress should end.
  std::atomic<bool> interrupted = false;
  std::atomic<Clock::time_point> awaits_process_since = Clock::time_point::max();
  LaneMemory memory;
};

// How a thread's turn on a lane ended.
struct TurnEnd {
  enum class Next {
    ready,   // There is more.
    idle,    // Empty: wait for a put, or for the delay if there is one.
    rest,    // Until the delay has passed.
    replan,  // Wait for the catalog.
  };
  Next next = Next::ready;
  std::chrono::milliseconds delay{0};
  CrashIsolation isolation = CrashIsolation::none;
  bool keeps_messages = false;  // The lane's next turn is for those that it has just read.
  bool worked = false;
  // When idle: the queue stays empty until it draws a number above this.
  std::optional<dbq::Seq> empty_through;
  std::optional<dbq::WaitsFor> waits_for;  // When it will not run soon, though it may not be empty.
};

}  // namespace tpmon::worker
