#pragma once

// What the services have done, as monitors store it and tpmon stats reports it.

#include <optional>
#include <string>

#include "base/values.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

// An id under which one run of a monitor stores its figures.
std::string new_run_id(Connection& connection);
// Each of `totals` is a row of dbq_store.figures, and replaces what the run has stored for that minute.
void store_figures(Connection& connection, const std::string& run, const Json& totals);

struct StatsRequest {
  std::string by;  // service, queue, hour or day.
  std::optional<Target> target;
  std::optional<Timestamp> from;
  std::optional<Timestamp> to;
};
// A row for each service, queue, hour or day, in order. It counts each stored period that overlaps the request's.
void list_stats(Connection& connection, const StatsRequest& request, const EachRow& each);

}  // namespace tpmon::dbq
