#include "dbq/queue/upkeep.hpp"

#include <algorithm>
#include <utility>

#include "dbq/queue/catch_up.hpp"

namespace tpmon::dbq {
namespace {

// Reading a sequence locks it until the transaction ends, and the lock table is small.
constexpr std::size_t slice = 100;

void add_drawn(std::map<QueueId, Seq>& numbers, const Result& rows) {
  for (int row = 0; row < rows.rows(); ++row) numbers[rows.as<QueueId>(row, 0)] = rows.integer(row, 1);
}

void take_each_census(Connection& connection, const Result& ids) {
  for (int row = 0; row < ids.rows(); ++row) take_census(connection, ids.as<QueueId>(row));
}

}  // namespace

void take_census(Connection& connection, QueueId queue) {
  while (commit_one(connection, "SELECT dbq_store.take_census($1)", {queue}).boolean()) {
  }
}

void take_census(Connection& connection, const Target& target) {
  catch_up_queues(connection);
  take_each_census(connection,
                   connection.query("SELECT id FROM dbq_store.queues_of($1, $2)", {target.name, target.is_group}));
}

void take_overdue_censuses(Connection& connection, const std::optional<Target>& among) {
  catch_up_queues(connection);
  take_each_census(connection,
                   connection.query("SELECT dbq_store.behind_census($1, $2)",
                                    {null_if_empty(among ? among->name : ""), among && among->is_group}));
  commit_one(connection, "SELECT dbq_store.fold_tallies()", {});
}

std::optional<bool> dormant_have_woken(Connection& connection, QueueId queue) {
  const Result woken = connection.recurring(
      "SELECT lower(uncounted) <= drawn FROM dbq_store.newest_census($1) WHERE dormant > 100", {queue});
  return woken.rows() == 0 ? std::nullopt : std::optional(woken.boolean());
}

std::map<QueueId, Seq> last_drawn(Connection& connection, std::span<const QueueId> queues) {
  std::map<QueueId, Seq> numbers;
  for (; !queues.empty(); queues = queues.subspan(std::min(slice, queues.size()))) {
    add_drawn(
        numbers,
        connection.recurring(
            "SELECT id, (SELECT pg_sequence_last_value(sequence) FROM dbq_store.queue q WHERE q.id = wanted.id)"
            " FROM unnest($1::bigint[]) wanted(id)",
            {bigint_array(queues.first(std::min(slice, queues.size())))}, Format::binary));
  }
  return numbers;
}

std::map<QueueId, Seq> Sweep::look(Connection& connection, const std::set<QueueId>& busy) {
  const std::int64_t silent =
      connection.recurring("SELECT pg_sequence_last_value('dbq_store.silent_puts')").integer();
  // Twice, because a put leaves word before it draws its number.
  if (std::exchange(silent_puts_, silent) != silent) whole_looks_due_ = 2;
  if (whole_looks_due_ > 0) after_ = {};
  std::map<QueueId, Seq> numbers;
  do {
    const Result rows = connection.recurring(
        "SELECT id, pg_sequence_last_value(sequence)"
        " FROM (SELECT id, sequence FROM dbq_store.queue WHERE id > $1 AND id < $3"
        " ORDER BY id LIMIT $2) q",
        {after_, slice, first_temporary_id}, Format::binary);
    add_drawn(numbers, rows);
    after_ = std::cmp_equal(rows.rows(), slice) ? numbers.rbegin()->first : QueueId{};
  } while (whole_looks_due_ > 0 && after_ != QueueId{});
  whole_looks_due_ = std::max(0, whole_looks_due_ - 1);

  std::vector<QueueId> rest;
  std::ranges::copy_if(busy, std::back_inserter(rest), [&](QueueId queue) { return !numbers.contains(queue); });
  numbers.merge(last_drawn(connection, rest));
  return numbers;
}

void forget_what_is_old(Connection& connection) {
  while (connection.recurring("SELECT dbq_store.forget_dedup_ids() + dbq_store.forget_history()").integer() > 0) {
  }
}

void tidy_up(Connection& connection, std::chrono::milliseconds audit_kept) {
  const Param kept = audit_kept.count() > 0 ? Param(audit_kept) : Param(std::nullopt);
  while (
      commit_one(connection,
                 "SELECT dbq_store.forget_audit($1) + dbq_store.forget_dynamic_queues() + dbq_store.fold_figures()",
                 {kept})
          .integer() > 0) {
  }
  commit_one(connection, "SELECT dbq_store.fold_tallies()", {});
}

void Vacuum::run(Connection& connection) {
  constexpr std::int64_t fewest_rows = 20'000;
  const Result tables = connection.recurring(
      "SELECT c.oid::regclass, pg_stat_get_tuples_deleted(c.oid) + pg_stat_get_tuples_updated(c.oid),"
      "  pg_stat_get_live_tuples(c.oid), pg_stat_get_dead_tuples(c.oid)"
      " FROM pg_class c WHERE relnamespace = 'dbq_store'::regnamespace AND relname = ANY ("
      "'{message,removal,ticketed_removal,held_key,released_key,census,delayed,tally,dormant,schedule,dedup,"
      "history,kept_reply,figures,receipt,forwarding,shipment,sender_channel,queue,object,subscription,spare_"
      "sequence}')");
  for (int row = 0; row < tables.rows(); ++row) {
    const std::int64_t deleted = tables.integer(row, 1);
    const std::int64_t dead = tables.integer(row, 3);
    std::int64_t& before = deleted_at_last_run_[tables.text(row, 0)];
    before = std::min(before, deleted);
    // A vacuum reads whole indexes, so it waits until it can pay for that. Dead rows that a held snapshot keeps
    // count as size, which spaces out vacuums that would achieve nothing.
    const std::int64_t size = tables.integer(row, 2) + dead;
    const bool worthwhile = std::min(deleted - before, dead) >= fewest_rows + size / 4;
    if (!worthwhile) continue;
    // Truncating would take an exclusive lock, and writers would wait for it.
    connection.script("VACUUM (SKIP_LOCKED, TRUNCATE false) " + tables.text(row, 0));
    before = deleted;
  }
}

}  // namespace tpmon::dbq
