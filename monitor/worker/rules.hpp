#pragma once

// The DB queue rules, as pure functions.

#include <chrono>
#include <optional>

#include "dbq/membership/monitors.hpp"
#include "definitions/model.hpp"
#include "services/runtime/failure.hpp"

namespace tpmon::worker {

// Deaths of the worker or of its session, cause unknown, after which the message that was running each time is
// blamed. It runs apart from other suspects after the first, and with nothing else running after the second.
constexpr int most_deaths = 3;

// Failures in a row after which a message that has no limit counts as blocked.
constexpr int hopeless_after = 6;

struct Policy {
  int rollback_retry_count = 5;
  std::optional<int> max_attempts;
  definitions::LimitAction on_rollback_limit = definitions::LimitAction::stop;
  int fault_level = 1;
  std::chrono::milliseconds backoff{100};
  std::optional<int> backout_threshold;  // The queue's own, which outranks the limit and the action above.
  bool by_key = false;
};

// How many times a message may run and roll back; nothing when there is no limit.
std::optional<int> attempts_allowed(const Policy& policy);

// The history of the message that failed, this failure not included.
struct Record {
  int rollbacks = 0;
  int uncharged = 0;  // Failures in a row that were not counted.
};

struct Verdict {
  enum class Action {
    run_again,  // At once, leaving no trace.
    wait,       // At the head of its queue or of its key.
    dead_letter,
    set_aside,  // On the queue's BOQNAME, or failing that as a dead letter.
    hold,       // Its key, until an operator releases it.
    stop,
  };
  Action action = Action::run_again;
  bool counted = false;
  std::chrono::milliseconds delay{0};
  bool blocked = false;  // Nothing suggests that waiting will end it.
  bool operator==(const Verdict&) const = default;
};

// What becomes of a message that failed, once those before it have committed.
Verdict judge(const services::Failure& failure, const Policy& policy, const Record& record);

// What a batch of several does about a failure, before any message is judged.
enum class Regroup {
  charge_its_message,  // It came first, so the others cannot have caused it.
  split,               // Those before it run again and commit, and it then comes first.
  bisect,              // It has no known owner, and smaller batches will find one.
  halve,
  run_singly,  // Each try costs too much to repeat.
};
Regroup regroup(const services::Failure& failure);

// Whether any other message of the queue would meet the same.
bool concerns_whole_queue(const services::Failure& failure);

// Whether the history counts it as an attempt: the service ran, and the outcome was the message's own.
bool is_attempt(services::Cause cause);

// What is known of a session that was lost while a message ran in it, once there is a new one.
struct LostSession {
  std::string last_words;   // The SQLSTATE, if the server gave one.
  bool same_server = true;  // It has not been started again, or replaced.
  bool recovered = false;   // It has been through crash recovery since.
};
// Whether that makes the message a suspect. An outage does not.
bool is_suspicious(const LostSession& loss);

struct QueueAtStart {
  definitions::StartMode mode = definitions::StartMode::no;
  bool stopped = false;
  bool stop_survives = false;  // It was set by a command while no monitor ran, or the rules keep every stop.
};
bool stopped_after_start(dbq::StartKind kind, const QueueAtStart& queue);

}  // namespace tpmon::worker
