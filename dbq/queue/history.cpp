#include "dbq/queue/history.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Json list_history(Connection& connection, const HistoryFilter& filter, std::int64_t most) {
  return report(
      connection,
      "SELECT *, date_part('epoch', at) AS epoch FROM dbq.history WHERE ($1::bigint IS NULL OR id = $1)"
      " AND ($2::text IS NULL OR dedup = $2) AND ($3::text IS NULL OR key = $3) AND ($4::text IS NULL OR job = $4)"
      " AND ($5::text IS NULL OR queue = $5) ORDER BY at DESC, id DESC LIMIT $6",
      {filter.id, filter.dedup, filter.key, filter.job, filter.queue, most});
}

bool keeps_history(Connection& connection) {
  return connection.query("SELECT FROM dbq_store.queue WHERE history IS NOT NULL LIMIT 1").rows() > 0;
}

}  // namespace tpmon::dbq
