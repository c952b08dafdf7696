#include "dbq/queue/stored_format.hpp"

#include <fmt/core.h>

#include "dbq/pg/limits.hpp"

namespace tpmon::dbq {

std::int64_t stored_version(Connection& connection) {
  const Result found =
      connection.query("SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'dbq_store' AND tablename = 'manager'");
  const auto version =
      found.rows() == 0 ? 0 : connection.query("SELECT format_version FROM dbq_store.manager").integer();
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
  if (version != 0 && version != format_version) {
    throw Error(Reason::refused, fmt::format("the database is in the older format {}", version),
                "Run tpmon apply to migrate it.");
  }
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
