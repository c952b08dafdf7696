#pragma once

// A command's view of the messages on a queue.

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "dbq/pg/report.hpp"
#include "dbq/queue/line_rule.hpp"

namespace tpmon::dbq {

struct GetRequest {
  std::string queue;
  std::optional<std::int64_t> most;
  std::optional<std::string> correlation_id;
  // For the first message, or with `most` for all of them.
  std::chrono::milliseconds wait{0};
  std::function<void()> on_commit = [] {};
  // With a rule, it throws at a message that the rule keeps out, and leaves that and the rest.
  const LineRule* lines = nullptr;
};

// Takes messages until the queue is empty. Those shown are committed only once `flush` has returned.
void get(Connection& connection, const GetRequest& request, const Shown& shown, const std::function<void()>& flush);
// One transaction of that, which waits only for the first. It adds to `taken`.
void get_once(Connection& connection, const GetRequest& request, const Shown& shown,
              const std::function<void()>& flush, std::int64_t& taken);

void browse(Connection& connection, const std::string& queue, std::optional<std::int64_t> most, const Shown& shown,
            const LineRule* lines = nullptr);

// One message, if it is still on its queue.
void show_message(Connection& connection, const std::string& queue, Seq seq, const Shown& shown);

}  // namespace tpmon::dbq
