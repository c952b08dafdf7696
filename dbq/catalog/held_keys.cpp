#include "dbq/catalog/held_keys.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "dbq/catalog/control.hpp"

namespace tpmon::dbq {

void list_held_keys(Connection& connection, const KeyFilter& filter, const EachRow& each) {
  report_each(connection,
              "SELECT * FROM dbq.held_keys_as(" + as_caller +
                  ", $1, $2, $3, $4) ORDER BY queue COLLATE \"C\", held_at, key COLLATE \"C\"",
              target_params(filter.target, {filter.key, filter.most}), each);
}

void list_waiting_keys(Connection& connection, const KeyFilter& filter, const EachRow& each) {
  report_each(connection,
              "SELECT * FROM dbq.waiting_keys_as(" + as_caller + ", $1, $2, $3) ORDER BY queue COLLATE \"C\", key",
              target_params(filter.target, {filter.most}), each);
}

bool is_ordered_by_key(Connection& connection, const Target& target) {
  return connection
             .query(
                 "SELECT FROM dbq_store.queue WHERE name = ANY (dbq_store.queue_names_of($1, $2)) AND ordering IS "
                 "NOT NULL LIMIT 1",
                 target_params(target))
             .rows() > 0;
}

std::string queue_for_key(Connection& connection, const Target& target, const std::string& key) {
  return connection
      .query(
          "SELECT q.name FROM dbq_store.queue_group g JOIN dbq_store.queue q"
          " ON q.id = dbq_store.member_for_key(g.members, $2) WHERE g.members <> '{}'"
          " AND g.name = CASE WHEN $3 THEN $1 ELSE (SELECT group_name FROM dbq_store.queue WHERE name = $1) END "
          "UNION ALL SELECT ''",
          {target.name, key, target.is_group})
      .text();
}

void check_same_hold(Connection& connection, const std::string& queue, const std::string& key,
                     const SeenHold& seen) {
  connection.query("SELECT dbq_store.check_same_hold($1, $2, $3, $4)", {queue, key, seen.held_at, seen.cause});
}

bool hold_key(Connection& connection, const std::string& queue, const std::string& key, const Actor& actor) {
  const std::string cause = "by " + actor.who + (actor.why.empty() ? "" : ": " + actor.why);
  return call_as(actor, connection, "SELECT dbq_store.hold_key($1, $2, $3, $4, $5)",
                 {queue, key, connection.storable(cause)})
      .boolean();
}

bool release_key(Connection& connection, const std::string& queue, const std::string& key, const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.release_keys($1, $2, false, $3, $4)", {queue, key})
             .integer() > 0;
}

std::int64_t release_keys(Connection& connection, const std::string& queue, bool only_failed, const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.release_keys($1, NULL, $2, $3, $4)", {queue, only_failed})
      .integer();
}

Seq skip_key(Connection& connection, const std::string& queue, const std::string& key, std::optional<Seq> seq,
             const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.skip_key($1, $2, $3, $4, $5)", {queue, key, seq}).integer();
}

Seq correct_key(Connection& connection, const std::string& queue, const std::string& key, std::optional<Seq> seq,
                std::string_view body, const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.correct_key($1, $2, $3, $4, $5, $6)",
                 {queue, key, seq, Bytes{body}})
      .integer();
}

void await_transactions(Connection& connection, const std::string& queue) {
  struct Run {
    std::string name;
    bool chained = false;
  };
  const auto runs_by_backend = [&] {
    const Result rows =
        connection.query("SELECT * FROM dbq_store.queue_holders((dbq_store.find_queue($1)).id)", {queue});
    std::map<std::int64_t, Run> runs;
    for (int row = 0; row < rows.rows(); ++row)
      runs[rows.integer(row, 0)] = {rows.text(row, 1), rows.boolean(row, 2)};
    return runs;
  };
  for (auto awaited = runs_by_backend(); !awaited.empty();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto before = std::exchange(awaited, runs_by_backend());
    std::erase_if(awaited, [&](const auto& now) {
      const auto earlier = before.find(now.first);
      if (earlier == before.end()) return true;
      // A run gets a new name when it first chains a transaction.
      return earlier->second.name != now.second.name && (earlier->second.chained || !now.second.chained);
    });
  }
}

}  // namespace tpmon::dbq
