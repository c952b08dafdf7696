#include "dbq/queue/history.hpp"

#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

// One database's latest rows, fetched a few at a time.
class HistoryCursor {
 public:
  HistoryCursor(Connection& connection, const HistoryFilter& filter, std::int64_t most)
      : connection_(connection), transaction_(connection) {
    connection.query(
        "DECLARE latest NO SCROLL CURSOR FOR"
        " SELECT row_to_json(h), (extract(epoch FROM at) * 1000000)::bigint, id, count(*) OVER () FROM ("
        "SELECT * FROM dbq.history WHERE ($1::bigint IS NULL OR id = $1) AND ($2::text IS NULL OR dedup = $2)"
        " AND ($3::text IS NULL OR key = $3) AND ($4::text IS NULL OR job = $4) AND ($5::text IS NULL OR queue = "
        "$5)"
        " ORDER BY at DESC, id DESC LIMIT $6) h ORDER BY at, id",
        {filter.id, filter.dedup, filter.key, filter.job, filter.queue, most});
    fetch();
  }

  [[nodiscard]] bool is_done() const { return row_ == rows_.rows(); }
  [[nodiscard]] std::int64_t total() const { return is_done() ? 0 : rows_.integer(row_, 3); }
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> place() const {
    return {rows_.is_null(row_, 1) ? INT64_MAX : rows_.integer(row_, 1), rows_.integer(row_, 2)};
  }
  Json take() {
    Json row = Json::parse(rows_.bytes(row_, 0));
    if (++row_ == rows_.rows()) fetch();
    return row;
  }

 private:
  void fetch() {
    rows_ = connection_.query("FETCH 1000 FROM latest");
    row_ = 0;
  }

  Connection& connection_;
  Transaction transaction_;
  Result rows_;
  int row_ = 0;
};

}  // namespace

bool list_history(std::span<Connection* const> databases, const HistoryFilter& filter, std::int64_t most,
                  const EachRow& each) {
  std::list<HistoryCursor> cursors;
  std::int64_t found = 0;
  for (Connection* database : databases) found += cursors.emplace_back(*database, filter, most + 1).total();
  for (std::int64_t left = found; left > 0; --left) {
    cursors.remove_if([](const HistoryCursor& cursor) { return cursor.is_done(); });
    const Json row = std::ranges::min_element(cursors, {}, &HistoryCursor::place)->take();
    if (left <= most) each(row);
  }
  return found > most;
}

bool keeps_history(Connection& connection) {
  return connection.query("SELECT FROM dbq_store.queue WHERE history IS NOT NULL LIMIT 1").rows() > 0;
}

}  // namespace tpmon::dbq
