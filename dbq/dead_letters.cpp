#include "dbq/dead_letters.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

Params with_filter(const DeadFilter& filter, const Params& more = {}) {
  Params params{filter.queue, filter.job, filter.reason, filter.id};
  params.insert(params.end(), more.begin(), more.end());
  return params;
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

Json summarise_dead(Connection& connection, const DeadFilter& filter) {
  return report(connection,
                "SELECT queue, reason, count(*), min(at) AS first_at, max(at) AS last_at"
                " FROM dbq_store.dead_letters($1, $2, $3, $4) GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                with_filter(filter));
}

std::int64_t replay_dead(Connection& connection, const DeadFilter& filter,
                         const std::optional<std::string>& new_body, const Actor& actor) {
  return commit_one(connection, "SELECT dbq_store.replay($1, $2, $3, $4, $5, $6, $7)",
                    with_filter(filter, {new_body ? Param(Bytes{*new_body}) : Param(std::nullopt), actor.who,
                                         null_if_empty(actor.why)}))
      .integer();
}

std::int64_t purge_dead(Connection& connection, const DeadFilter& filter, const Actor& actor) {
  return commit_one(connection, "SELECT dbq_store.purge($1, $2, $3, $4, $5, $6)",
                    with_filter(filter, {actor.who, null_if_empty(actor.why)}))
      .integer();
}

}  // namespace tpmon::dbq
