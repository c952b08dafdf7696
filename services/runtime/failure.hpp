#pragma once

// Why a service transaction did not commit. What follows from that is the monitor's to decide.

#include <chrono>
#include <optional>
#include <string>

#include "dbq/pg/pipeline.hpp"

namespace tpmon::services {

enum class Cause {
  rollback,  // Asked for by the service, or an error in its SQL.
  reject,
  retry,
  hold,
  fault,        // An escaped exception, or a run past the time limit.
  unavailable,  // A full or inhibited target, a missing function or role, or a lack of disk or memory.
  contention,
  disconnected,
  process_died,  // With other messages in it, or killed from outside. With a statement, only its session ended.
  stale_plan,    // A prepared statement no longer fits its tables.
  needs_own_transaction,
  read_error,
  removal_error,
  commit_error,
};

struct Failure {
  Cause cause = Cause::rollback;
  std::string text;
  std::optional<std::size_t> message;  // Its place in the batch; none when no one message is the clear owner.
  std::chrono::milliseconds retry_after{0};
  std::optional<dbq::StatementError> statement;
  bool never_called = false;  // The service's function is missing, or may not be called.
};

// Whether the service chose it, and may so answer an error of its own.
constexpr bool is_decision(Cause cause) {
  return cause == Cause::reject || cause == Cause::retry || cause == Cause::hold;
}

Failure failure_of(const dbq::StatementError& error);

}  // namespace tpmon::services
