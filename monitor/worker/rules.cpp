#include "monitor/worker/rules.hpp"

#include <algorithm>
#include <array>

#include "base/sqlstates.hpp"

namespace tpmon::worker {
namespace {

using services::Cause;
using std::chrono::milliseconds;
using Action = Verdict::Action;

constexpr milliseconds longest_backoff = std::chrono::seconds(30);
constexpr milliseconds first_uncharged_wait{10};
constexpr milliseconds longest_uncharged_wait = std::chrono::seconds(1);
// A passing deadlock or reconnection is not worth a mark on the message.
constexpr int silent_retries = 2;

milliseconds doubled(milliseconds first, int times, milliseconds longest) {
  return std::min(first * (1 << std::min(times, 16)), std::max(first, longest));
}

Verdict counted_rollback(const Policy& policy, int earlier) {
  const auto allowed = attempts_allowed(policy);
  if (allowed && earlier + 1 >= *allowed) {
    if (policy.backout_threshold) return {Action::set_aside, true};
    switch (policy.on_rollback_limit) {
      case definitions::LimitAction::stop: return {Action::stop, true};
      case definitions::LimitAction::dead_letter: return {Action::dead_letter, true};
      case definitions::LimitAction::hold: return {policy.by_key ? Action::hold : Action::stop, true};
    }
  }
  return {Action::wait, true, doubled(policy.backoff, earlier, longest_backoff),
          !allowed && earlier + 1 >= hopeless_after};
}

Verdict uncharged_wait(int earlier) {
  return {Action::wait, false, doubled(first_uncharged_wait, earlier, longest_uncharged_wait),
          earlier + 1 >= hopeless_after};
}

}  // namespace

std::optional<int> attempts_allowed(const Policy& policy) {
  if (policy.backout_threshold) return policy.backout_threshold;
  if (policy.max_attempts) return policy.max_attempts;
  if (policy.rollback_retry_count == 0) return std::nullopt;
  return policy.rollback_retry_count < 0 ? 1 : policy.rollback_retry_count + 1;
}

Verdict judge(const services::Failure& failure, const Policy& policy, const Record& record) {
  switch (failure.cause) {
    case Cause::rollback: return counted_rollback(policy, record.rollbacks);
    case Cause::reject: return {Action::dead_letter};
    case Cause::retry: return {Action::wait, false, failure.retry_after};
    case Cause::hold: return {policy.by_key ? Action::hold : Action::stop};
    case Cause::unavailable: return uncharged_wait(record.uncharged);
    case Cause::commit_error:
      return policy.fault_level == 2 ? Verdict{Action::stop} : uncharged_wait(record.uncharged);
    case Cause::fault:
    case Cause::read_error:
    case Cause::removal_error: return {Action::stop};
    case Cause::contention:
    case Cause::disconnected:
    case Cause::process_died:
    case Cause::stale_plan:
    case Cause::needs_own_transaction: break;
  }
  return record.uncharged < silent_retries ? Verdict{} : uncharged_wait(record.uncharged);
}

Regroup regroup(const services::Failure& failure) {
  switch (failure.cause) {
    case Cause::contention:
    case Cause::stale_plan:
    case Cause::unavailable: return Regroup::halve;
    case Cause::disconnected:
    case Cause::process_died:
    case Cause::needs_own_transaction: return Regroup::run_singly;
    default: break;
  }
  const bool is_cheap = failure.cause == Cause::rollback || services::is_decision(failure.cause);
  if (!failure.message) return is_cheap ? Regroup::bisect : Regroup::run_singly;
  return *failure.message == 0 ? Regroup::charge_its_message : Regroup::split;
}

bool concerns_whole_queue(const services::Failure& failure) {
  if (failure.cause != Cause::unavailable) return false;
  return failure.never_called || !failure.statement || failure.statement->purpose().phase != dbq::Phase::service ||
         failure.statement->sqlstate() == sqlstate_of("disk_full");
}

bool is_attempt(Cause cause) {
  constexpr std::array attempts{Cause::rollback, Cause::reject, Cause::retry,
                                Cause::hold,     Cause::fault,  Cause::commit_error};
  return std::ranges::count(attempts, cause) > 0;
}

bool is_suspicious(const LostSession& loss) {
  if (!loss.same_server) return false;
  // A backend that crashes says nothing, and the server tells every other session.
  if (loss.last_words.empty()) return loss.recovered;
  // The rest are another backend's crash, a shutdown, a broken connection, or a lack of disk or memory.
  return loss.last_words == sqlstate_of("admin_shutdown") || loss.last_words.starts_with("25");
}

bool stopped_after_start(dbq::StartKind kind, const QueueAtStart& queue) {
  using definitions::StartMode;
  switch (kind) {
    case dbq::StartKind::normal:
      return queue.mode == StartMode::start || queue.mode == StartMode::all ||
             (queue.stopped && queue.stop_survives);
    case dbq::StartKind::restart:
      return queue.mode == StartMode::restart || queue.mode == StartMode::all || queue.stopped;
    case dbq::StartKind::joining: break;
  }
  return queue.stopped;
}

}  // namespace tpmon::worker
