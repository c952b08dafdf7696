#include "dbq/catalog/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string_view>

#include "base/digest.hpp"
#include "dbq/catalog/envelopes.hpp"
#include "dbq/catalog/sql_constants.hpp"
#include "dbq/queue/stored_format.hpp"

namespace tpmon::dbq {
namespace {

struct Script {
  std::string_view name;
  std::string_view sql;
};

// The first makes the oldest format, and each later one the next. A released one is never edited.
constexpr Script migrations[] = {
#include "migrations.inc"
};

// The functions and views as they are today. They hold no data, and are replaced whenever their text differs.
const Script routines[] = {
#include "routines.inc"
};

static_assert(std::size(migrations) == format_version - oldest_format + 1);

// An administrator may have made them, for a role that may not. A schema's owner can replace what is in it.
void make_schemas(Connection& connection) {
  for (const std::string schema : {"dbq", "dbq_store"}) {
    const Result found = connection.query(
        "SELECT rolname, rolsuper OR rolname = current_user OR r.oid = (SELECT datdba FROM pg_database WHERE "
        "datname"
        " = current_database()) OR r.oid IN (SELECT roleid FROM pg_auth_members WHERE member = (SELECT oid FROM"
        " pg_roles WHERE rolname = current_user)) FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner"
        " WHERE nspname = $1",
        {schema});
    if (found.rows() == 0) {
      connection.script("CREATE SCHEMA " + schema);
    } else if (!found.boolean(0, 1)) {
      throw Error(Reason::refused, fmt::format("schema {} exists, and belongs to role {}", schema, found.text()),
                  "Drop it, or give it to the role that runs tpmon.");
    }
  }
}

bool has_every_routine(Connection& connection) {
  return connection.query("SELECT to_regproc('dbq_store.has_every_routine') IS NOT NULL").boolean() &&
         connection.query("SELECT dbq_store.has_every_routine()").boolean();
}

std::vector<std::string> run_migrations(Connection& connection) {
  std::vector<std::string> done;
  const std::int64_t version = stored_version(connection);
  if (version == 0) make_schemas(connection);
  for (std::int64_t next = std::max(version + 1, oldest_format); next <= format_version; ++next)
    connection.script(std::string(migrations[next - oldest_format].sql));
  if (version != format_version)
    done.push_back(
        fmt::format("schema: {} format {}", version == 0 ? "created in" : "migrated to", format_version));

  std::string text;
  for (const Script& script : routines) text += with_constants(script.sql);
  const Result outdated = connection.query(
      "UPDATE dbq_store.manager SET format_version = $1, routines_digest = $2"
      " WHERE (format_version, routines_digest) IS DISTINCT FROM ($1, $2)",
      {format_version, Digest().add(text).hex()});
  if (outdated.affected_rows() > 0 || !has_every_routine(connection)) {
    connection.script(text);
    if (done.empty()) done.emplace_back("schema: functions updated");
  }
  if (version == 7) describe_envelopes(connection);
  connection.query("SELECT dbq_store.set_privileges($1)", {version == 0});
  connection.query(version == 0 ? "SELECT dbq_store.mark_caught_up()" : "SELECT dbq_store.catch_up_counters()");
  return done;
}

}  // namespace

std::vector<std::string> migrate(Connection& connection) {
  lock_for_apply(connection);
  // Whoever comes after a waiting ALTER waits too, so it must not stand behind a dump or a long transaction.
  connection.script("SET LOCAL lock_timeout = '100ms'");
  try {
    return run_migrations(connection);
  } catch (const Error& error) {
    if (error.reason() != Reason::not_yet) throw;
    throw Error(Reason::not_yet,
                "the schema cannot be migrated while another session, such as pg_dump, holds its tables",
                "Nothing was changed. Run this again when that has ended.");
  }
}

}  // namespace tpmon::dbq
