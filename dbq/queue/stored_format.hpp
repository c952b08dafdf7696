#pragma once

// Which format a database is in.

#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// The first that was released, and this program's.
constexpr std::int64_t oldest_format = 7;
constexpr std::int64_t format_version = 8;

// Zero if it has no schema. Throws if this program can neither use nor migrate it.
std::int64_t stored_version(Connection& connection);
// Whether tpmon's schema is there. Throws if it is in another format than this program's.
bool has_schema(Connection& connection);
void require_schema(Connection& connection);
// Whether the schema is there and the session is not its administrator's. The functions above then throw.
bool is_anothers_schema(Connection& connection);
// For such a session, in place of require_schema().
void require_schema_to_look(Connection& connection);
// Whether it is there, in an older format.
bool is_outdated(Connection& connection);
void refuse_newer_format(std::int64_t version);

// Waits for any other transaction that applies definitions, and shuts the next one out until this one ends.
void lock_for_apply(Connection& connection);

}  // namespace tpmon::dbq
