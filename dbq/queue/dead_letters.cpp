#include "dbq/queue/dead_letters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <thread>

#include "base/clock.hpp"
#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {
namespace {

// These take the first six values, which with_filter() gives.
const std::string filter_values = "$1, $2, $3, $4, $5, $6";
const std::string chosen_letters = "dbq_store.dead_letters_like(" + filter_values + ")";

Params with_filter(const DeadFilter& filter, const Params& more = {}) {
  Params params{queue_list(filter.queue ? std::vector{*filter.queue} : filter.among),
                filter.group,
                filter.job,
                filter.reason,
                filter.id,
                filter.words};
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

FoundDead find_to_change(Databases& databases, const DeadFilter& filter) {
  FoundDead found = find_dead(databases, filter);
  if (filter.id && found.count > 1)
    throw Advised(Error(Reason::usage, "dead letters in several databases have that id"),
                  Situation::id_in_several_homes);
  return found;
}

// A replay, a database at a time. It goes on in rounds while a reader is making room.
class Replayer {
 public:
  Replayer(const DeadFilter& filter, const Replay& replay, const Actor& actor)
      : filter_(filter), replay_(replay), actor_(actor) {}

  void run(Connection& connection) {
    newest_ = most_ = std::nullopt;
    earlier_obstacles_ = std::ssize(obstacles);
    for (auto deadline = Clock::now() + replay_.wait;;) {
      const std::int64_t before = replayed;
      if (!round(connection)) return;
      if (replayed > before) deadline = Clock::now() + replay_.wait;
      if (Clock::now() >= deadline) return;
      if (replayed == before) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  std::int64_t replayed = 0;
  std::vector<Error> obstacles;  // Those of each database's last round.

 private:
  // Returns whether another could replay more.
  bool round(Connection& connection) {
    constexpr std::int64_t letters_a_round = 10'000;
    Transaction transaction(connection);
    const Result rows = connection.query(
        "SELECT * FROM dbq_store.replay(" + chosen_letters + ", $7, $8, $9, $10, $11, $12)",
        with_filter(filter_,
                    {replay_.new_body ? Param(Bytes{*replay_.new_body}) : Param(std::nullopt), replay_.new_key,
                     newest_, most_, actor_.who, null_if_empty(connection.storable(actor_.why))}));
    obstacles.erase(obstacles.begin() + earlier_obstacles_, obstacles.end());
    std::int64_t moved = 0;
    std::int64_t held = 0;
    std::int64_t waiting = 0;
    for (int row = 0; row < rows.rows(); ++row) {
      moved += rows.integer(row, 1);
      held += rows.integer(row, 2);
      waiting += rows.integer(row, 3);
      if (rows.integer(row, 2) > 0) {
        obstacles.emplace_back(reason_for_sqlstate(rows.text(row, 4)), rows.text(row, 5), rows.text(row, 6),
                               rows.text(row, 4));
      }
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

  const DeadFilter& filter_;
  const Replay& replay_;
  const Actor& actor_;
  std::optional<std::int64_t> newest_;
  std::optional<std::int64_t> most_;
  std::ptrdiff_t earlier_obstacles_ = 0;
};

// As one error, which is worth another try only if each of them is.
Error all_obstacles(std::vector<Error> obstacles) {
  constexpr std::size_t most_named = 5;
  const auto lasts = [](const Error& each) {
    return each.reason() != Reason::queue_full && each.reason() != Reason::write_inhibited;
  };
  std::stable_partition(obstacles.begin(), obstacles.end(), lasts);  // NOLINT(modernize-use-ranges): for Clang 14.
  std::string causes;
  std::string remedies;
  for (const Error& each : std::span(obstacles).first(std::min(obstacles.size(), most_named))) {
    causes += (causes.empty() ? "" : "; ") + std::string(each.what());
    if (remedies.find(each.hint()) == std::string::npos) remedies += (remedies.empty() ? "" : " ") + each.hint();
  }
  if (obstacles.size() > most_named)
    causes += "; and " + counted(std::ssize(obstacles) - std::int64_t{most_named}, "more queue");
  const Error& first = obstacles.front();
  return {lasts(first) ? Reason::refused : first.reason(), causes, remedies, first.sqlstate()};
}

}  // namespace

void list_dead(Connection& connection, const DeadFilter& filter, std::optional<std::int64_t> most, bool bodies,
               const Shown& shown) {
  show_each(
      connection,
      "SELECT json_build_object('id', id, 'queue', queue, 'reason', reason, 'error', error, 'at', at, 'seq', seq,"
      " 'key', key, 'dedup', dedup, 'correlation_id', correlation_id, 'reply_to', reply_to, 'sender', sender,"
      " 'put_at', put_at, 'job', job, 'record', record, 'rollbacks', rollbacks, 'replays', replays,"
      " 'bytes', octet_length(body), 'header', header, 'properties', properties), CASE WHEN $8 THEN body ELSE '' "
      "END"
      " FROM dbq.dead_letters_as(" +
          as_caller + ", " + filter_values + ", $7)",
      with_filter(filter, {most, bodies}), shown);
}

FoundDead find_dead(Databases& databases, const DeadFilter& filter) {
  FoundDead found;
  if (databases.is_confined() && (filter.queue || filter.group))
    databases.home_of({filter.queue.value_or(filter.group.value_or("")), !filter.queue});
  const std::string summary =
      "SELECT * FROM dbq.dead_summary_as(" + as_caller + ", " + filter_values + ") ORDER BY 3 DESC, 1, 2";
  for (const std::string& home : databases.homes()) {
    const Json rows = report(databases.at(home), summary, with_filter(filter));
    if (!rows.empty()) found.databases.push_back(&databases.at(home));
    for (const Json& row : rows) {
      found.summary.push_back(row);
      found.count += row["count"].get<std::int64_t>();
    }
  }
  // A misspelt queue must not pass for one with no dead letters.
  if (found.count == 0 && filter.queue) databases.home_of({*filter.queue});
  if (found.count == 0 && filter.group) databases.home_of({*filter.group, true});
  if (found.count == 0 && filter.id)
    throw Advised(Error(Reason::refused, "there is no dead letter " + std::to_string(*filter.id)),
                  Situation::unknown_dead_id);
  return found;
}

std::int64_t replay_dead(Databases& databases, const DeadFilter& filter, const Replay& replay, const Actor& actor) {
  if ((replay.new_body || replay.new_key) && !filter.id)
    throw Advised(Error(Reason::usage, "a new body or key corrects one dead letter"),
                  Situation::correction_of_many);
  const FoundDead found = find_to_change(databases, filter);
  Replayer replayer(filter, replay, actor);
  for (Connection* database : found.databases) replayer.run(*database);
  const std::int64_t left = found.count - replayer.replayed;
  if (left <= 0 || replayer.obstacles.empty()) return replayer.replayed;
  const Error cause = all_obstacles(replayer.obstacles);
  const Error error(
      cause.reason(),
      fmt::format("{} replayed, and {} left: {}", counted(replayer.replayed, "dead letter"), left, cause.what()),
      cause.hint(), cause.sqlstate());
  if (std::ranges::count(replayer.obstacles, Reason::too_long, &Error::reason) > 0)
    throw Advised(error, Situation::too_long_to_replay);
  throw Error(error);
}

std::int64_t purge_dead(Databases& databases, const DeadFilter& filter, const Actor& actor,
                        const std::optional<std::string>& until) {
  std::int64_t count = 0;
  for (Connection* database : find_to_change(databases, filter).databases) {
    count += commit_one(*database, "SELECT dbq_store.purge(" + chosen_letters + ", $7, $8, $9)",
                        with_filter(filter, {actor.who, null_if_empty(database->storable(actor.why)), until}))
                 .integer();
  }
  return count;
}

}  // namespace tpmon::dbq
