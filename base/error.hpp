#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tpmon {

enum class Reason {
  usage,
  definitions,
  refused,
  failed,
  partly_done,  // Some of the work is committed, and a plain rerun would repeat it.
  not_yet,      // A wait ran out; asking again is safe.
  unreachable,  // No connection to the database, or it was lost.
  contention,   // Deadlock or serialization failure.
  storage,      // The database could not write: disk full, I/O error, corruption.
  unknown_queue,
  queue_full,
  write_inhibited,
  too_long,
  read_stopped,
};

// The one error type: why, what happened, and what to do about it.
class Error : public std::runtime_error {
 public:
  Error(Reason reason, const std::string& message, std::string hint = {}, std::string sqlstate = {})
      : std::runtime_error(message), reason_(reason), hint_(std::move(hint)), sqlstate_(std::move(sqlstate)) {}

  [[nodiscard]] Reason reason() const { return reason_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }
  // Empty unless the database raised the error.
  [[nodiscard]] const std::string& sqlstate() const { return sqlstate_; }

  std::string sql_line;  // The line at which the database pointed, in SQL that a function ran.

 private:
  Reason reason_;
  std::string hint_;
  std::string sqlstate_;
};

}  // namespace tpmon
