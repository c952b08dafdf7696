#include "dbq/queue/catch_up.hpp"

namespace tpmon::dbq {

void catch_up_counters(Connection& connection) {
  const Result possible = connection.query(
      "SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace"
      " WHERE (nspname, proname) = ('dbq_store', 'catch_up_counters') AND pg_has_role(proowner, 'USAGE')"
      " AND current_setting('transaction_read_only') = 'off'");
  if (possible.rows() > 0) connection.query("SELECT dbq_store.catch_up_counters()");
}

void catch_up_queues(Connection& connection) {
  for (std::optional<std::int64_t> after = 0; after;) {
    const Result last = commit_one(connection, "SELECT dbq_store.catch_up_queues($1)", {after});
    after = last.is_null(0, 0) ? std::nullopt : std::optional(last.integer());
  }
}

}  // namespace tpmon::dbq
