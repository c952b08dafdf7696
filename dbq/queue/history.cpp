#include "dbq/queue/history.hpp"

#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

// From a row in binary format that starts with the fields, the body and the reply.
void show_entry(const Result& rows, int row, const EachEntry& each) {
  const auto bytes = [&](int column) {
    return rows.is_null(row, column) ? std::nullopt : std::optional(rows.bytes(row, column));
  };
  each(Json::parse(rows.bytes(row, 0)), {bytes(1), bytes(2)});
}

// One database's latest rows, fetched a few at a time.
class HistoryCursor {
 public:
  HistoryCursor(Connection& connection, const HistoryFilter& filter, std::int64_t most)
      : connection_(connection), transaction_(connection) {
    connection.query(
        "DECLARE latest NO SCROLL CURSOR FOR"
        " SELECT (SELECT to_json(f) FROM (SELECT id, queue, seq, key, dedup, sender, job, record, put_at, at, "
        "outcome, attempt, error) f),"
        " body, reply, (extract(epoch FROM at) * 1000000)::bigint, id, count(*) OVER ()"
        " FROM (SELECT (entry).*, reply FROM dbq.history_as(" +
            as_caller + ", $1, $2, $3, $4, $5, $6)) h ORDER BY at, id",
        {filter.queue, filter.id, filter.dedup, filter.key, filter.job, most});
    fetch();
  }

  [[nodiscard]] bool is_done() const { return row_ == rows_.rows(); }
  [[nodiscard]] std::int64_t total() const { return is_done() ? 0 : rows_.integer(row_, 5); }
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> place() const {
    return {rows_.is_null(row_, 3) ? INT64_MAX : rows_.integer(row_, 3), rows_.integer(row_, 4)};
  }
  void show(const EachEntry& each) const { show_entry(rows_, row_, each); }
  void advance() {
    if (++row_ == rows_.rows()) fetch();
  }

 private:
  void fetch() {
    rows_ = connection_.query("FETCH 50 FROM latest", {}, Format::binary);
    row_ = 0;
  }

  Connection& connection_;
  Transaction transaction_;
  Result rows_;
  int row_ = 0;
};

}  // namespace

bool list_history(std::span<Connection* const> databases, const HistoryFilter& filter, std::int64_t most,
                  const EachEntry& each) {
  std::list<HistoryCursor> cursors;
  std::int64_t found = 0;
  for (Connection* database : databases) found += cursors.emplace_back(*database, filter, most + 1).total();
  for (std::int64_t left = found; left > 0; --left) {
    cursors.remove_if([](const HistoryCursor& cursor) { return cursor.is_done(); });
    HistoryCursor& earliest = *std::ranges::min_element(cursors, {}, &HistoryCursor::place);
    if (left <= most) earliest.show(each);
    earliest.advance();
  }
  return found > most;
}

bool keeps_history(Connection& connection, const std::optional<std::string>& queue) {
  return connection.query("SELECT dbq.keeps_history_as(" + as_caller + ", $1)", {queue}).boolean();
}

void find_messages(Connection& connection, const std::string& words, const QueueNames& among, std::int64_t most,
                   const EachEntry& each) {
  connection.stream(
      "SELECT (SELECT to_json(f) FROM (SELECT place, state, id, queue, seq, key, dedup, job, record, sender, "
      "put_at, at, note) f),"
      " body, reply FROM dbq.find_as(" +
          as_caller +
          ", $1, $2, $3)"
          " ORDER BY place = 'history', CASE place WHEN 'history' THEN at END DESC, at, id",
      {queue_list(among), words, most}, [&](const Result& row) { show_entry(row, 0, each); });
}

}  // namespace tpmon::dbq
