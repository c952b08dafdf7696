#include "dbq/catalog/timers.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

// The statement that starts so has its parameters from delayed_params(). It takes at most $6 of each queue, by the
// index.
const std::string chosen_delayed =
    "WITH chosen AS (SELECT q.name AS queue, d.* FROM dbq_store.queue q, LATERAL ("
    "  SELECT * FROM dbq_store.delayed WHERE queue_id = q.id AND ($3::text IS NULL OR job = $3)"
    "  AND ($4::bigint IS NULL OR id = $4) AND ($5::text IS NULL OR dedup = $5) ORDER BY due_at, arrival LIMIT $6) "
    "d"
    " WHERE ($1::text IS NULL OR q.name = $1) AND ($2::text IS NULL OR q.group_name = $2)) ";

Params delayed_params(const DelayedFilter& filter, const Params& more) {
  const Target target = filter.target.value_or(Target());
  Params params{null_if_empty(target.is_group ? "" : target.name),
                null_if_empty(target.is_group ? target.name : ""), filter.job, filter.id, filter.dedup};
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

}  // namespace

void list_delayed(Connection& connection, const DelayedFilter& filter, std::optional<std::int64_t> most,
                  const Shown& shown) {
  show_each(connection,
            chosen_delayed +
                "SELECT (SELECT to_json(f) FROM (SELECT id, queue, due_at, key, dedup, correlation_id, reply_to, "
                "sender, put_at,"
                " expires_at, job, record, coalesce(properties, '{}') AS properties) f), body FROM (SELECT * FROM "
                "chosen ORDER BY due_at, id "
                "LIMIT $6) soonest",
            delayed_params(filter, {most}), shown);
}

std::int64_t cancel_delayed(Connection& connection, const DelayedFilter& filter, const Actor& actor) {
  return commit_one(
             connection,
             chosen_delayed + "SELECT coalesce(sum(dbq_store.cancel_by_command(id, queue, $7, $8)), 0) FROM chosen",
             delayed_params(filter, {std::nullopt, actor.who, null_if_empty(connection.storable(actor.why))}))
      .integer();
}

Json list_schedules(Connection& connection) {
  return report(
      connection,
      "SELECT name, reader, timing, zone, queue, missed, state, dbq_store.in_zone(next_at, zone) AS next_at,"
      " dbq_store.in_zone(last_at, zone) AS last_at, late_because FROM dbq.schedules ORDER BY name");
}

void run_schedule(Connection& connection, const std::string& name, const Actor& actor) {
  commit_one(connection, "SELECT dbq_store.run_schedule($1, $2, $3)",
             {name, actor.who, null_if_empty(connection.storable(actor.why))});
}

bool pause_schedule(Connection& connection, const std::string& name, bool paused, const Actor& actor) {
  return commit_one(connection, "SELECT dbq_store.pause_schedule($1, $2, $3, $4)",
                    {name, paused, actor.who, null_if_empty(connection.storable(actor.why))})
      .boolean();
}

}  // namespace tpmon::dbq
