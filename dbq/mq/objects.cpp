#include "dbq/mq/objects.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

// A condition on a column, and its value as $1.
std::pair<std::string, std::string> fitting(const std::string& column, const std::string& name) {
  if (!name.ends_with('*')) return {column + " = $1", name};
  return {"starts_with(" + column + ", $1)", name.substr(0, name.size() - 1)};
}

mqsc::Attributes attributes_at(const Result& rows, int row, int column) {
  return Json::parse(rows.bytes(row, column)).get<mqsc::Attributes>();
}

constexpr const char* filtered_rules =
    " FROM dbq_store.channel_rule WHERE ($1::text IS NULL OR profile = $1) AND ($2::text IS NULL OR type = $2)"
    " AND ($3::text IS NULL OR identity = $3) AND ($4::text IS NULL OR stem = $4)";

Params params_of(const RuleFilter& filter) {
  return {filter.profile, filter.type, filter.identity, filter.stem};
}

}  // namespace

void begin_change(Connection& connection) {
  connection.script("SELECT FROM dbq_store.manager FOR UPDATE");
}

void record_change(Connection& connection, const Actor& actor, const std::string& queue,
                   const std::string& action) {
  connection.query("SELECT dbq_store.objects_changed($1, $2, $3, $4)",
                   {actor.who, null_if_empty(queue), connection.storable(action),
                    null_if_empty(connection.storable(actor.why))});
}

std::vector<mqsc::Object> list_objects(Connection& connection, const std::string& family, const std::string& name) {
  const auto [condition, value] = fitting("name", name);
  const Result rows = connection.query(
      "SELECT kind, name, attributes, started, NOT started, generation, built_in,"
      " to_char(altered_at, 'YYYY-MM-DD HH24.MI.SS'), owner FROM dbq_store.shown_object WHERE family = $2 AND " +
          condition + " ORDER BY name COLLATE \"C\"",
      {value, family});
  std::vector<mqsc::Object> objects(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    mqsc::Object& object = objects[row];
    object = {rows.text(row, 0),    rows.text(row, 1),    attributes_at(rows, row, 2),
              rows.boolean(row, 3), rows.boolean(row, 4), rows.as<int>(row, 5),
              rows.boolean(row, 6), rows.text(row, 7),    rows.text(row, 8)};
    if (family == "CHANNEL" || family == "CLNTCONN")
      object.attributes["CHLTYPE"] = std::exchange(object.noun, "CHANNEL");
  }
  return objects;
}

std::optional<mqsc::Object> find_object(Connection& connection, const std::string& family,
                                        const std::string& name) {
  if (name.ends_with('*')) return std::nullopt;
  std::vector<mqsc::Object> found = list_objects(connection, family, name);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

void store_object(Connection& connection, const mqsc::Object& object) {
  mqsc::Attributes kept = object.attributes;
  std::erase_if(
      kept, [&](const auto& each) { return each.second == object.kind().attributes.find(each.first)->fallback; });
  kept.erase("CHLTYPE");
  if (object.noun == "SUB" && object["DESTCLAS"] == "MANAGED") kept.erase("DEST");
  if (object.noun == "QLOCAL") {
    for (const char* in_its_row : {"MAXDEPTH", "MAXMSGL", "PUT", "GET", "DEFTYPE", "USAGE"}) kept.erase(in_its_row);
    if (object.owner.empty()) {
      connection.query("SELECT dbq_store.define_queue($1, nullif($2, 999999999), $3)",
                       {object.name, object["MAXDEPTH"], object["MAXMSGL"]});
      connection.query("SELECT dbq_store.set_usage($1, $2)", {object.name, object["USAGE"] == "XMITQ"});
    }
  } else if (object.family() == "QUEUE") {
    connection.query("SELECT dbq_store.check_nothing_hidden($1)", {object.name});
  }
  connection.query(
      "INSERT INTO dbq_store.object (family, name, kind, attributes) VALUES ($1, $2, $3, $4) ON CONFLICT (family, "
      "name)"
      " DO UPDATE SET kind = excluded.kind, attributes = excluded.attributes, altered_at = now()",
      {object.family(), object.name, object.noun == "CHANNEL" ? object["CHLTYPE"] : object.noun, to_text(kept)});
  // The workers follow its ACTVTRC.
  if (object.noun == "QMGR") connection.query("SELECT dbq_store.notify('dbq_catalog', '')");
}

void store_backout(Connection& connection, const mqsc::Object& queue) {
  connection.query("SELECT dbq_store.set_backout($1, $2, $3)", {queue.name, queue["BOTHRESH"], queue["BOQNAME"]});
}

void store_state(Connection& connection, const mqsc::Object& object) {
  connection.query(
      "UPDATE dbq_store.object SET started = $3, generation = $4 WHERE family = $1 AND name = $2",
      {object.family(), object.name, object.started || object.stopped ? Param(object.started) : Param(std::nullopt),
       object.generation});
}

void delete_object(Connection& connection, const mqsc::Object& object, bool with_records) {
  if (object.noun == "QLOCAL") connection.query("SELECT dbq_store.delete_queue($1)", {object.name});
  connection.query(
      "WITH records AS (DELETE FROM dbq_store.authority WHERE family = $1 AND profile = $2 AND $3)"
      " DELETE FROM dbq_store.object WHERE family = $1 AND name = $2",
      {object.family(), object.name, with_records});
}

void start_controlled_listeners(Connection& connection) {
  connection.query(
      "WITH started AS (UPDATE dbq_store.object SET started = true WHERE family = 'LISTENER' AND started IS NOT "
      "TRUE"
      "  AND attributes ? 'CONTROL' RETURNING name)"
      " SELECT dbq_store.objects_changed('the monitor', NULL, format('START LISTENER(%s)', name), 'its CONTROL') "
      "FROM started");
}

std::map<std::string, std::set<std::string>> queues_elsewhere(Connection& connection, const std::string& name) {
  const auto [condition, value] = fitting("name", name);
  const Result rows = connection.query(
      "SELECT forward_to, name FROM dbq_store.queue WHERE forward_to IS NOT NULL AND NOT retired AND " + condition,
      {value});
  std::map<std::string, std::set<std::string>> queues;
  for (int row = 0; row < rows.rows(); ++row) queues[rows.text(row, 0)].insert(rows.text(row, 1));
  return queues;
}

bool is_in_a_group(Connection& connection, const std::string& queue) {
  return connection.query("SELECT group_name IS NOT NULL FROM dbq_store.find_queue($1)", {queue}).boolean();
}

bool is_group(Connection& connection, const std::string& name) {
  return connection.query("SELECT dbq_store.is_group($1)", {name}).boolean();
}

std::int64_t clear_queue(Connection& connection, const std::string& queue) {
  return connection.query("SELECT dbq_store.clear_queue($1)", {queue}).integer();
}

Json queue_status(Connection& connection, const std::string& name) {
  const auto [condition, value] = fitting("queue", name);
  return report(
      connection,
      "SELECT queue, depth, oldest_age_s, coalesce(stop_reason, blocked_reason, inhibit_reason) AS reason,"
      " (SELECT sequence::oid FROM dbq_store.queue WHERE name = queue) IN (SELECT relation FROM pg_locks"
      "   WHERE mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()"
      "   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS uncommitted"
      " FROM dbq_store.queue_state WHERE " +
          condition,
      {value});
}

std::vector<StoredRule> list_rules(Connection& connection, const RuleFilter& filter) {
  const Result rows = connection.query(std::string("SELECT profile, type, attributes") + filtered_rules +
                                           " ORDER BY profile COLLATE \"C\" DESC, type, identity COLLATE \"C\"",
                                       params_of(filter));
  std::vector<StoredRule> rules(rows.rows());
  for (int row = 0; row < rows.rows(); ++row)
    rules[row] = {rows.text(row, 0), rows.text(row, 1), attributes_at(rows, row, 2)};
  return rules;
}

void store_rule(Connection& connection, const StoredRule& rule, const std::string& identity,
                const std::optional<std::string>& stem) {
  connection.query(
      "INSERT INTO dbq_store.channel_rule VALUES ($1, $2, $3, $4, $5) ON CONFLICT (profile, type, identity)"
      " DO UPDATE SET attributes = excluded.attributes",
      {rule.profile, rule.type, identity, stem, to_text(rule.attributes)});
}

std::int64_t delete_rules(Connection& connection, const RuleFilter& filter) {
  return connection.query(std::string("DELETE") + filtered_rules, params_of(filter)).affected_rows();
}

}  // namespace tpmon::dbq
