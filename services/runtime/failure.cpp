#include "services/runtime/failure.hpp"

#include "base/sqlstates.hpp"
#include "base/values.hpp"

namespace tpmon::services {
namespace {

Cause cause_in_service(const Error& error) {
  const std::string& state = error.sqlstate();
  if (state == sqlstate_of("rejected")) return Cause::reject;
  if (state == sqlstate_of("retry_later")) return Cause::retry;
  if (state == sqlstate_of("hold_key")) return Cause::hold;
  switch (error.reason()) {
    case Reason::queue_full:
    case Reason::write_inhibited:
    case Reason::read_stopped:
    case Reason::storage: return Cause::unavailable;
    default: return Cause::rollback;
  }
}

Cause cause_of(const dbq::StatementError& error) {
  if (error.reason() == Reason::unreachable) return Cause::disconnected;
  if (error.reason() == Reason::contention) return Cause::contention;
  // Class 53 is a lack of disk, memory or connections: no fault of any message.
  if (error.sqlstate().starts_with("53")) return Cause::unavailable;
  // The service has deallocated the monitor's statements.
  if (error.sqlstate() == sqlstate_of("unknown_statement") && !error.diagnosis().statement.empty() &&
      !error.diagnosis().has_context)
    return Cause::stale_plan;
  // Nor is it one when tpmon's own statement is cancelled, or meets a lock_timeout that the role has.
  const bool own = error.purpose().phase == dbq::Phase::read || error.purpose().phase == dbq::Phase::removal;
  if (own && (error.sqlstate() == sqlstate_of("cancelled") || error.reason() == Reason::not_yet))
    return Cause::unavailable;
  switch (error.purpose().phase) {
    case dbq::Phase::read: return Cause::read_error;
    case dbq::Phase::setup: return Cause::unavailable;
    case dbq::Phase::removal: return Cause::removal_error;
    case dbq::Phase::commit: return Cause::commit_error;
    default: return cause_in_service(error);
  }
}

// dbq.retry() puts the delay in the hint. A service that raises the code by itself may not have.
std::chrono::milliseconds delay_in(const std::string& hint) {
  try {
    return parse_duration(hint);
  } catch (const Error&) {
    return std::chrono::seconds(1);
  }
}

}  // namespace

Failure failure_of(const dbq::StatementError& error) {
  Failure failure{
      .cause = cause_of(error), .text = error.what(), .message = error.purpose().message, .statement = error};
  if (failure.cause == Cause::retry) failure.retry_after = delay_in(error.hint());
  return failure;
}

}  // namespace tpmon::services
