#include "dbq/queue/stored_format.hpp"

#include <fmt/core.h>

#include "base/sqlstates.hpp"
#include "dbq/pg/limits.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {
namespace {

// No row if there is no schema. Otherwise whether the session has its owner's rights, that owner, and the session's
// role.
Result schema_owner(Connection& connection) {
  return connection.query(
      "SELECT pg_catalog.pg_has_role(tableowner, 'USAGE'), tableowner, current_user FROM pg_catalog.pg_tables"
      " WHERE schemaname = 'dbq_store' AND tablename = 'manager'");
}

void refuse_older_format(std::int64_t version) {
  if (version == 0 || version >= format_version) return;
  throw Error(Reason::refused, fmt::format("the database is in the older format {}", version),
              "Run tpmon apply to migrate it.");
}

}  // namespace

bool is_anothers_schema(Connection& connection) {
  const Result owner = schema_owner(connection);
  return owner.rows() > 0 && !owner.boolean();
}

void require_schema_to_look(Connection& connection) {
  const bool can_ask = connection.query("SELECT to_regproc('dbq.stored_format_as') IS NOT NULL").boolean();
  const std::int64_t version =
      can_ask ? connection.query("SELECT dbq.stored_format_as(" + as_caller + ")").integer() : oldest_format;
  refuse_newer_format(version);
  refuse_older_format(version);
}

std::int64_t stored_version(Connection& connection) {
  const Result owner = schema_owner(connection);
  if (owner.rows() > 0 && !owner.boolean()) {
    throw Advised(
        Error(Reason::refused,
              fmt::format("{} is not authorized: it lacks the rights of the administrator, which is role {}",
                          owner.text(0, 2), owner.text(0, 1)),
              "", sqlstate_of("not_authorized")),
        Situation::not_administrator);
  }
  const auto version =
      owner.rows() == 0 ? 0 : connection.query("SELECT format_version FROM dbq_store.manager").integer();
  refuse_newer_format(version);
  if (version != 0 && version < oldest_format) {
    throw Error(
        Reason::refused, fmt::format("the database is in format {}, which no release has stored", version),
        fmt::format("Run tpmon apply of release 0.1.0 on it, which migrates it to format {}, and then this one's.",
                    oldest_format));
  }
  return version;
}

void refuse_newer_format(std::int64_t version) {
  if (version <= format_version) return;
  throw Error(
      Reason::refused,
      fmt::format("the database is in format {}, and this tpmon knows formats up to {}", version, format_version),
      "Use the newer tpmon that migrated it.");
}

bool has_schema(Connection& connection) {
  const std::int64_t version = stored_version(connection);
  refuse_older_format(version);
  return version > 0;
}

bool is_outdated(Connection& connection) {
  const std::int64_t version = stored_version(connection);
  return version != 0 && version != format_version;
}

void require_schema(Connection& connection) {
  if (!has_schema(connection)) {
    throw Error(Reason::refused, "this database has no tpmon queues", "Check its name, or run tpmon apply.");
  }
}

void lock_for_apply(Connection& connection) {
  connection.query("SELECT pg_advisory_xact_lock($1::integer, 0)", {apply_lock});
}

}  // namespace tpmon::dbq
