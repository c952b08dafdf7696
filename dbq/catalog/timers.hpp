#pragma once

// An operator's work on delayed messages and schedules.

#include <optional>
#include <string>

#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

// A part that is not given matches every message.
struct DelayedFilter {
  std::optional<Target> target;
  std::optional<std::string> job;
  std::optional<std::int64_t> id;
  std::optional<std::string> dedup;
  QueueNames among;
};

// The soonest first.
void list_delayed(Connection& connection, const DelayedFilter& filter, std::optional<std::int64_t> most,
                  const Shown& shown);
// Returns how many it cancelled.
std::int64_t cancel_delayed(Connection& connection, const DelayedFilter& filter, const Actor& actor);

// Rows of dbq.schedules, with their times by the clocks of their zones.
Json list_schedules(Connection& connection);
void run_schedule(Connection& connection, const std::string& name, const Actor& actor);
// Returns whether that changed anything.
bool pause_schedule(Connection& connection, const std::string& name, bool paused, const Actor& actor);

}  // namespace tpmon::dbq
