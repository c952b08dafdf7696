#include "dbq/catalog.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/json.hpp"
#include "definitions/settings.hpp"

namespace tpmon::dbq {
namespace {

definitions::Service service_from(const Json& settings) {
  definitions::Service service;
  for (const auto& [key, value] : settings.items()) {
    // A setting that a newer tpmon stored is one that this one cannot act on.
    if (const auto* setting = definitions::find_setting<definitions::Service>(definitions::Form::yaml, key)) {
      setting->read(service, {value.get<std::string>()});
    }
  }
  return service;
}

}  // namespace

std::vector<QueueEntry> queues_since(Connection& connection, const std::string& reader, std::int64_t revision) {
  if (connection.recurring("SELECT coalesce(max(revision), 0) FROM dbq_store.queue").integer() <= revision)
    return {};
  const Result rows = connection.query(
      "SELECT q.id, q.name, q.revision, q.group_name, q.capacity,"
      "  q.reader = $1 AND q.stop_reason IS NULL AND (s.name IS NOT NULL OR q.forward_to IS NOT NULL),"
      "  q.forward_to,"
      "  coalesce((SELECT priority FROM dbq_store.assignment a"
      "            WHERE (a.reader, a.queue_id, a.service) = ($1, q.id, q.service)), 32000 + q.id),"
      "  q.rollback_retry_count, q.on_rollback_limit = 'stop', q.fault_level, coalesce(s.settings, '{}'),"
      "  CASE WHEN q.reader = $1 AND (q.service IS NOT NULL OR q.forward_to IS NOT NULL)"
      "       THEN concat(q.group_name, '/', q.service) END"
      " FROM dbq_store.queue q"
      " LEFT JOIN dbq_store.service s ON (s.reader, s.group_name, s.name) = ($1, q.group_name, q.service)"
      " WHERE q.revision > $2 ORDER BY q.revision, q.id",
      {reader, revision});
  std::vector<QueueEntry> entries;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto number = [&](int column) { return rows.as<int>(row, column); };
    entries.push_back({.id = QueueId{number(0)},
                       .name = rows.text(row, 1),
                       .revision = rows.integer(row, 2),
                       .group = rows.text(row, 3),
                       .capacity = number(4),
                       .served = rows.boolean(row, 5),
                       .pool = rows.text(row, 12),
                       .forward_to = rows.text(row, 6),
                       .priority = number(7),
                       .rollback_retry_count = number(8),
                       .on_rollback_limit = rows.boolean(row, 9) ? definitions::LimitAction::stop
                                                                 : definitions::LimitAction::dead_letter,
                       .fault_level = number(10),
                       .service = service_from(Json::parse(rows.bytes(row, 11)))});
  }
  return entries;
}

Function find_function(Connection& connection, const std::string& name) {
  Result rows;
  try {
    rows = connection.query("SELECT * FROM dbq_store.service_functions($1)", {name});
  } catch (const Error& error) {
    if (error.sqlstate() != "22023") throw;
    throw Error(Reason::definitions, fmt::format("'{}' is not the name of a SQL function", name),
                "Write SCHEMA.NAME, with no parentheses.");
  }
  if (rows.rows() == 0) {
    throw Error(Reason::definitions, fmt::format("function {} does not exist in the queue's database", name),
                "Create it there, or list its file under setup in the definitions.");
  }
  if (!rows.is_null(0, 6)) {
    throw Error(Reason::definitions,
                fmt::format("{} belongs to role {}, and stands in a schema where any role may create functions",
                            rows.text(0, 5), rows.text(0, 6)),
                "If it is the service, give it to the monitor's role, or revoke CREATE on the schema from PUBLIC.");
  }
  if (rows.is_null(0, 1)) {
    throw Error(Reason::definitions, fmt::format("{} cannot be a service", rows.text(0, 5)),
                "A service is a function of one text, bytea, jsonb or dbq.message that returns one value or void, "
                "or of an array of these that returns an array or void.");
  }
  if (rows.rows() > 1 && !rows.is_null(1, 1) && rows.is_null(1, 6)) {
    throw Error(Reason::definitions,
                fmt::format("both {} and {} could be the service", rows.text(0, 5), rows.text(1, 5)),
                "Drop or rename one of them.");
  }
  return {rows.text(0, 0), static_cast<Function::Takes>(rows.integer(0, 1) - 1), rows.boolean(0, 2),
          rows.boolean(0, 3), rows.boolean(0, 4)};
}

void check_role(Connection& connection, const std::string& role) {
  const Result found = connection.query(
      "SELECT pg_has_role(session_user, oid, CASE WHEN current_setting('server_version_num')::integer >= 160000"
      " THEN 'SET' ELSE 'MEMBER' END), oid::regrole, quote_ident(session_user) FROM pg_roles WHERE rolname::text = "
      "$1",
      {role});
  if (found.rows() == 0) {
    throw Error(Reason::definitions, fmt::format("role {} does not exist", role),
                "Create it, and grant it to the monitor's role.");
  }
  if (!found.boolean()) {
    throw Error(Reason::definitions, fmt::format("the monitor may not take role {}", role),
                fmt::format("Run GRANT {} TO {}.", found.text(0, 1), found.text(0, 2)));
  }
}

}  // namespace tpmon::dbq
