#include "dbq/membership/ownership.hpp"

#include "dbq/membership/spread.hpp"

namespace tpmon::dbq {
namespace {

std::vector<Sharer> sharers(Connection& connection, const std::string& reader) {
  const Result rows = connection.query(
      "SELECT id, pool FROM dbq_store.monitor LEFT JOIN unnest(lacks) pool ON true"
      " WHERE name = $1 AND ended_at IS NULL AND end_request IS DISTINCT FROM 'no_drain'"
      " AND id IN (SELECT id FROM dbq_store.lock_holders(dbq_store.pulse_lock())) ORDER BY id",
      {reader});
  std::vector<Sharer> monitors;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto id = rows.as<MonitorId>(row, 0);
    if (monitors.empty() || monitors.back().id != id) monitors.push_back({id, {}});
    if (!rows.is_null(row, 1)) monitors.back().lacks.insert(rows.text(row, 1));
  }
  return monitors;
}

// A stopped queue keeps its place, so that stopping one moves no other.
std::vector<Holding> holdings(Connection& connection, const std::string& reader) {
  const Result rows = connection.query(
      "SELECT id, dbq_store.pool_of(q), (SELECT monitor_id FROM dbq_store.ownership WHERE queue_id = "
      "q.id)"
      " FROM dbq_store.queue q WHERE reader = $1 AND (service IS NOT NULL OR forward_to IS NOT NULL) ORDER BY id",
      {reader});
  std::vector<Holding> all(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    all[row] = {rows.as<QueueId>(row, 0), rows.text(row, 1), rows.as<MonitorId>(row, 2)};
  }
  return all;
}

void store_moves(Connection& connection, const std::vector<Holding>& before, const std::vector<Holding>& after) {
  std::vector<QueueId> queues;
  std::vector<MonitorId> owners;
  std::set<MonitorId> affected;
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (before[i].owner == after[i].owner) continue;
    queues.push_back(after[i].queue);
    owners.push_back(after[i].owner);
    affected.insert({before[i].owner, after[i].owner});
  }
  if (queues.empty()) return;
  connection.query(
      "INSERT INTO dbq_store.ownership SELECT unnest($1::bigint[]), unnest($2::bigint[])"
      " ON CONFLICT (queue_id) DO UPDATE SET monitor_id = excluded.monitor_id",
      {bigint_array(queues), bigint_array(owners)});
  connection.query("UPDATE dbq_store.monitor SET share_revision = share_revision + 1 WHERE id = ANY ($1::bigint[])",
                   {bigint_array(affected)});
}

Owners share_out_now(Connection& connection, const std::string& reader, MonitorId caller, const Array& lacks) {
  Transaction transaction(connection);
  // The table may have been analysed while it was empty.
  connection.script("SET LOCAL lock_timeout = '200ms'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off");
  connection.query("SELECT pg_advisory_xact_lock(dbq_store.spread_lock(), hashtext($1))", {reader});
  connection.query("UPDATE dbq_store.monitor SET lacks = $2 WHERE id = $1 AND lacks <> $2", {caller, lacks});
  const std::vector<Holding> before = holdings(connection, reader);
  std::vector<Holding> after = before;
  if (const auto monitors = sharers(connection, reader); !monitors.empty()) spread(after, monitors);
  store_moves(connection, before, after);
  transaction.commit();
  Owners owners;
  for (const Holding& holding : after) owners[holding.queue] = holding.owner;
  return owners;
}

}  // namespace

std::optional<Owners> share_out(Connection& connection, const std::string& reader, MonitorId caller,
                                const std::set<std::string>& lacks) {
  try {
    return share_out_now(connection, reader, caller, text_array(lacks));
  } catch (const Error& error) {
    if (error.reason() != Reason::not_yet && error.reason() != Reason::contention) throw;
    return std::nullopt;
  }
}

}  // namespace tpmon::dbq
