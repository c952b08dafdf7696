#include "dbq/dead_letters.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

Params with_filter(const DeadFilter& filter, const Params& more = {}) {
  Params params{filter.queue, filter.job, filter.reason, filter.id};
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

std::int64_t change_dead(Databases& databases, const DeadFilter& filter, const char* sql, const Params& more) {
  const FoundDead found = find_dead(databases, filter);
  if (filter.id && found.count > 1)
    throw Error(Reason::usage, "dead letters in several databases have that id", "Add -q ORIGIN.");
  std::int64_t count = 0;
  for (Connection* database : found.databases)
    count += commit_one(*database, sql, with_filter(filter, more)).integer();
  return count;
}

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

std::int64_t replay_dead(Databases& databases, const DeadFilter& filter, const std::optional<std::string>& new_body,
                         const Actor& actor) {
  if (new_body && !filter.id) throw Error(Reason::usage, "a new body corrects one dead letter, and needs --id");
  return change_dead(databases, filter, "SELECT dbq_store.replay($1, $2, $3, $4, $5, $6, $7)",
                     {new_body ? Param(Bytes{*new_body}) : Param(std::nullopt), actor.who,
                      null_if_empty(databases.manager().storable(actor.why))});
}

std::int64_t purge_dead(Databases& databases, const DeadFilter& filter, const Actor& actor) {
  return change_dead(databases, filter, "SELECT dbq_store.purge($1, $2, $3, $4, $5, $6)",
                     {actor.who, null_if_empty(databases.manager().storable(actor.why))});
}

}  // namespace tpmon::dbq
