#include "dbq/catalog/timers.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

// The messages that delayed_params() choose.
const std::string chosen_delayed = " FROM dbq.delayed_as(" + as_caller + ", $1, $2, $3, $4, $5, $6, $7) d";

Params delayed_params(const DelayedFilter& filter, std::optional<std::int64_t> most) {
  return target_params(filter.target, {queue_list(filter.among), filter.job, filter.id, filter.dedup, most});
}

}  // namespace

void list_delayed(Connection& connection, const DelayedFilter& filter, std::optional<std::int64_t> most,
                  const Shown& shown) {
  show_each(
      connection,
      "SELECT (SELECT to_json(f) FROM (SELECT id, queue, due_at, key, dedup, correlation_id, reply_to, sender,"
      " put_at, expires_at, job, record, properties) f), body" +
          chosen_delayed,
      delayed_params(filter, most), shown);
}

std::int64_t cancel_delayed(Connection& connection, const DelayedFilter& filter, const Actor& actor) {
  Params params = delayed_params(filter, std::nullopt);
  params.insert(params.end(), {actor.who, null_if_empty(connection.storable(actor.why))});
  return commit_one(connection,
                    "SELECT coalesce(sum(dbq_store.cancel_by_command(id, queue, $8, $9)), 0)" + chosen_delayed,
                    params)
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
