#pragma once

// What an end, or a drain, has still to wait for.

#include <optional>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

struct Backlog {
  QueueId id{};
  std::string queue;
  std::int64_t depth = 0;
  bool stopped = false;
  std::string cause;  // Why it is not moving; empty if it is.
  MonitorId owner{};  // Zero when no running monitor has it.
  std::int64_t head_seq = 0;
  std::string error;              // The head's last error, if the cause ends with it.
  bool has_untried_keys = false;  // It is ordered by key, and not all of its messages are known to wait.
};

// The queues of a reader's services, and those that it forwards, which hold messages or have some that are due.
std::vector<Backlog> backlog_of(Connection& connection, const std::string& reader);
// None if it has gone since.
std::optional<std::string> body_of_head(Connection& connection, const Backlog& backlog);
constexpr std::size_t most_described = 10;
// "PAY1 holds 3 messages (stopped: ...)", for the first few.
std::string describe(const std::vector<Backlog>& backlog);

// The AP-to-AP queues of -k 1 groups that the definitions of `owner` read, and that nothing is reading.
std::vector<std::string> queues_without_reader(Connection& connection, const std::string& owner);

// Whether it has delayed messages that are due and have not joined it yet.
bool has_overdue(Connection& connection, const Target& target);

// Follows the transactions that had put to a target and were still open when it was made.
class OpenWriters {
 public:
  OpenWriters(Connection& connection, Target target);
  std::int64_t remaining();

 private:
  Connection& connection_;
  Target target_;
  std::string writers_;
};

}  // namespace tpmon::dbq
