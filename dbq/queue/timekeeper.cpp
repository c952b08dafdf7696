#include "dbq/queue/timekeeper.hpp"

namespace tpmon::dbq {

TimeKept Timekeeper::keep(Connection& connection, const std::optional<std::string>& monitor) {
  enum Duty { expiry, delay, tick, job_end };
  TimeKept kept;
  // One statement, since an idle monitor runs it each second.
  const Result duties = connection.recurring(
      "SELECT (NOT expiring)::integer, id::text, overdue FROM dbq_store.timed()"
      " UNION ALL SELECT 2, * FROM dbq_store.due_schedules($1)"
      " UNION ALL (SELECT 3, NULL, true FROM dbq_store.job WHERE then_queue IS NOT NULL AND told_at IS NULL LIMIT "
      "1) ORDER BY 1",
      {monitor});
  for (int row = 0; row < duties.rows(); ++row) {
    const auto duty = duties.as<Duty>(row, 0);
    kept.more_to_come = kept.more_to_come || duty != job_end;
    if (!duties.boolean(row, 2)) continue;
    if (duty == job_end) {
      kept.has_put = tell_ends(connection) || kept.has_put;
    } else if (duty == tick) {
      kept.has_put =
          commit_one(connection, "SELECT dbq_store.fire($1)", {duties.text(row, 1)}).integer() > 0 || kept.has_put;
    } else {
      const auto queue = duties.as<QueueId>(row, 1);
      const char* sql = duty == expiry ? "SELECT dbq_store.expire($1)" : "SELECT dbq_store.promote($1)";
      if (commit_one(connection, sql, {queue}).integer() > 0) kept.changed.push_back(queue);
    }
  }
  return kept;
}

bool Timekeeper::tell_ends(Connection& connection) {
  const Result untold = connection.recurring("SELECT * FROM dbq_store.untold_jobs($1, $2)",
                                             {bigint_array(jobs_), bigint_array(waiting_records_)});
  jobs_.clear();
  waiting_records_.clear();
  bool has_told = false;
  for (int row = 0; row < untold.rows(); ++row) {
    if (untold.is_null(row, 1)) {
      has_told =
          commit_one(connection, "SELECT dbq_store.tell_end($1)", {untold.integer(row, 0)}).boolean() || has_told;
    } else {
      jobs_.push_back(untold.integer(row, 0));
      waiting_records_.push_back(untold.integer(row, 1));
    }
  }
  return has_told;
}

}  // namespace tpmon::dbq
