#include "dbq/catalog/control.hpp"

#include <nlohmann/json.hpp>

#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

Result call_as(const Actor& actor, Connection& connection, const char* sql, Params params) {
  params.emplace_back(actor.who);
  params.push_back(null_if_empty(connection.storable(actor.why)));
  return connection.query(sql, params);
}

std::vector<Member> queues_of(Connection& connection, const Target& target) {
  const Result rows =
      connection.query("SELECT name, forward_to IS NOT NULL FROM dbq_store.queues_of($1, $2) ORDER BY 1",
                       {target.name, target.is_group});
  std::vector<Member> members(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) members[row] = {rows.text(row, 0), rows.boolean(row, 1)};
  return members;
}

bool stop_queue(Connection& connection, const std::string& queue, const std::string& reason, bool by_command,
                const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.stop_queue($1, $2, $3, $4, $5)",
                 {queue, connection.storable(reason), by_command})
      .boolean();
}

bool start_queue(Connection& connection, const std::string& queue, const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.start_queue($1, $2, $3)", {queue}).boolean();
}

bool inhibit_queue(Connection& connection, const std::string& queue, bool inhibit, const Actor& actor) {
  const std::string reason = "by " + actor.who + (actor.why.empty() ? "" : ": " + actor.why);
  return call_as(actor, connection, "SELECT dbq_store.inhibit_queue($1, $2, true, $3, $4)",
                 {queue, null_if_empty(inhibit ? connection.storable(reason) : "")})
      .boolean();
}

bool change_reader(Connection& connection, const std::string& queue, const std::string& reader, bool force,
                   const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.change_reader($1, $2, $3, $4, $5)", {queue, reader, force})
      .boolean();
}

bool connect_service(Connection& connection, const std::string& queue, const std::string& service,
                     const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.connect_service($1, $2, $3, $4)", {queue, service}).boolean();
}

bool release_service(Connection& connection, const std::string& queue, const std::string& service,
                     const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.release_service($1, $2, $3, $4)", {queue, service}).boolean();
}

std::int64_t skip(Connection& connection, const std::string& queue, const std::string& extent,
                  std::optional<Seq> seq, const Actor& actor) {
  return call_as(actor, connection, "SELECT dbq_store.skip($1, $2, $3, $4, $5)", {queue, extent, seq}).integer();
}

void announce(Connection& connection) {
  commit_one(connection, "SELECT dbq_store.announce()");
}

void await_reader(Connection& connection, const std::string& queue) {
  connection.query("SELECT pg_advisory_xact_lock(dbq_store.queue_lock(), id) FROM dbq_store.find_queue($1)",
                   {queue});
}

bool inhibit_on_fault(Connection& connection, const Target& target, const Error& error, const std::string& who) {
  if (error.reason() != Reason::storage) return false;
  const std::string reason = connection.storable(std::string("a write failed: ") + error.what());
  bool inhibited = false;
  try {
    for (const Member& queue : queues_of(connection, target)) {
      inhibited |= commit_one(connection, "SELECT dbq_store.inhibit_queue($1, $2, false, $3, NULL)",
                              {queue.name, reason, who})
                       .boolean();
    }
  } catch (const Error&) {
    // The fault that stopped the put may stop this too. The caller reports the first, which is the cause.
  }
  return inhibited;
}

Json move_messages(Connection& connection, const Target& from, const Target& to, bool behind, const Actor& actor) {
  Transaction transaction(connection);
  Json counts = report(connection, "SELECT * FROM dbq_store.move($1, $2, $3, $4, $5, $6, $7)",
                       {from.name, from.is_group, to.name, to.is_group, behind, actor.who,
                        null_if_empty(connection.storable(actor.why))});
  transaction.commit();
  announce(connection);
  return counts;
}

}  // namespace tpmon::dbq
