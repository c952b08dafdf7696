#include "dbq/queue/dead_letters.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace tpmon::dbq {
namespace {

Params with_filter(const DeadFilter& filter, const Params& more = {}) {
  Params params{filter.queue, filter.job, filter.reason, filter.id};
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

FoundDead find_to_change(Databases& databases, const DeadFilter& filter) {
  FoundDead found = find_dead(databases, filter);
  if (filter.id && found.count > 1)
    throw Error(Reason::usage, "dead letters in several databases have that id", "Add -q ORIGIN.");
  return found;
}

// A replay, a database at a time. It goes on in rounds while a reader is making room.
class Replayer {
 public:
  Replayer(const DeadFilter& filter, const Replay& replay, const Actor& actor)
      : filter_(filter), replay_(replay), actor_(actor) {}

  void run(Connection& connection) {
    newest_ = most_ = std::nullopt;
    for (auto deadline = Clock::now() + replay_.wait;;) {
      const std::int64_t before = replayed;
      if (!round(connection)) return;
      if (replayed > before) deadline = Clock::now() + replay_.wait;
      if (Clock::now() >= deadline) return;
      if (replayed == before) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  std::int64_t replayed = 0;
  std::optional<Error> obstacle;  // One that waiting will not clear, if there is such.

 private:
  // Returns whether another could replay more.
  bool round(Connection& connection) {
    constexpr std::int64_t letters_a_round = 10'000;
    Transaction transaction(connection);
    const Result rows = connection.query(
        "SELECT * FROM dbq_store.replay($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        with_filter(filter_,
                    {replay_.new_body ? Param(Bytes{*replay_.new_body}) : Param(std::nullopt), replay_.new_key,
                     newest_, most_, actor_.who, null_if_empty(connection.storable(actor_.why))}));
    std::int64_t moved = 0;
    std::int64_t held = 0;
    std::int64_t waiting = 0;
    for (int row = 0; row < rows.rows(); ++row) {
      moved += rows.integer(row, 1);
      held += rows.integer(row, 2);
      waiting += rows.integer(row, 3);
      if (rows.integer(row, 2) > 0 && (!obstacle || may_pass(*obstacle))) note_obstacle(rows, row);
    }
    const bool saw_only_some = most_ == moved + held;
    // A round that moves nothing must leave the letters on their DEADQs.
    if (moved > 0) {
      transaction.commit();
      replayed += moved;
      newest_ = rows.integer(0, 0);
    }
    // Later rounds look only a little past the letters that will not move, so that each costs the same.
    if (newest_) most_ = held - waiting + letters_a_round;
    return waiting > 0 || saw_only_some;
  }

  static bool may_pass(const Error& error) {
    return error.reason() == Reason::queue_full || error.reason() == Reason::write_inhibited;
  }

  void note_obstacle(const Result& rows, int row) {
    const std::string code = rows.text(row, 4);
    const Reason reason = code == "TP002"   ? Reason::queue_full
                          : code == "TP003" ? Reason::write_inhibited
                                            : Reason::refused;
    obstacle.emplace(reason, rows.text(row, 5), rows.text(row, 6), code);
  }

  const DeadFilter& filter_;
  const Replay& replay_;
  const Actor& actor_;
  std::optional<std::int64_t> newest_;
  std::optional<std::int64_t> most_;
};

}  // namespace

void list_dead(Connection& connection, const DeadFilter& filter, std::optional<std::int64_t> most, bool bodies,
               const Shown& shown) {
  show_each(
      connection,
      "SELECT json_build_object('id', id, 'queue', queue, 'reason', reason, 'error', error, 'at', at, 'seq', seq,"
      " 'key', key, 'dedup', dedup, 'correlation_id', correlation_id, 'reply_to', reply_to, 'sender', sender,"
      " 'put_at', put_at, 'job', job, 'record', record, 'rollbacks', rollbacks, 'replays', replays,"
      " 'bytes', octet_length(body), 'header', header), CASE WHEN $6 THEN body ELSE '' END"
      " FROM dbq_store.dead_letters($1, $2, $3, $4) ORDER BY reason = 'undeliverable', arrival LIMIT $5",
      with_filter(filter, {most, bodies}), shown);
}

FoundDead find_dead(Databases& databases, const DeadFilter& filter) {
  FoundDead found;
  for (const std::string& home : databases.homes()) {
    const Json rows = report(databases.at(home),
                             "SELECT queue, reason, count(*), min(at) AS first_at, max(at) AS last_at"
                             " FROM dbq_store.dead_letters($1, $2, $3, $4) GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                             with_filter(filter));
    if (!rows.empty()) found.databases.push_back(&databases.at(home));
    for (const Json& row : rows) {
      found.summary.push_back(row);
      found.count += row["count"].get<std::int64_t>();
    }
  }
  // A misspelt queue must not pass for one with no dead letters.
  if (found.count == 0 && filter.queue) databases.home_of({*filter.queue});
  if (found.count == 0 && filter.id)
    throw Error(Reason::refused, "there is no dead letter " + std::to_string(*filter.id));
  return found;
}

std::int64_t replay_dead(Databases& databases, const DeadFilter& filter, const Replay& replay, const Actor& actor) {
  if ((replay.new_body || replay.new_key) && !filter.id)
    throw Error(Reason::usage, "a new body or key corrects one dead letter, and needs --id");
  const FoundDead found = find_to_change(databases, filter);
  Replayer replayer(filter, replay, actor);
  for (Connection* database : found.databases) replayer.run(*database);
  const std::int64_t left = found.count - replayer.replayed;
  if (left <= 0 || !replayer.obstacle) return replayer.replayed;
  const Error& cause = *replayer.obstacle;
  throw Error(
      cause.reason(),
      fmt::format("{} replayed, and {} left: {}", counted(replayer.replayed, "dead letter"), left, cause.what()),
      cause.hint(), cause.sqlstate());
}

std::int64_t purge_dead(Databases& databases, const DeadFilter& filter, const Actor& actor) {
  std::int64_t count = 0;
  for (Connection* database : find_to_change(databases, filter).databases) {
    count += commit_one(*database, "SELECT dbq_store.purge($1, $2, $3, $4, $5, $6)",
                        with_filter(filter, {actor.who, null_if_empty(database->storable(actor.why))}))
                 .integer();
  }
  return count;
}

}  // namespace tpmon::dbq
