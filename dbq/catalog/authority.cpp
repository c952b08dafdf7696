#include "dbq/catalog/authority.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace tpmon::dbq {

void set_authority(Connection& connection, const AuthorityRecord& record, const Rights& removed) {
  connection.query("SELECT dbq_store.set_authority($1, $2, $3, $4, $5, $6)",
                   {record.family, record.entity.name, record.entity.is_group, record.profile,
                    text_array(record.rights), text_array(removed)});
}

bool delete_authority(Connection& connection, const AuthorityRecord& record) {
  return connection
             .query("DELETE FROM dbq_store.authority WHERE (family, entity, is_group, profile) = ($1, $2, $3, $4)",
                    {record.family, record.entity.name, record.entity.is_group, record.profile})
             .affected_rows() > 0;
}

std::vector<AuthorityRecord> list_authorities(Connection& connection, const AuthorityFilter& filter) {
  const Result rows = connection.query(
      "SELECT family, profile, entity, is_group, array_to_string(rights, ',') FROM dbq_store.authority"
      " WHERE ($1::text IS NULL OR family = $1) AND ($2::text IS NULL OR profile = $2 OR (NOT $3 AND $2 ~ pattern))"
      " AND ($4::text IS NULL OR (entity = $4 AND is_group = $5)"
      "      OR ($6 AND is_group AND entity = ANY (dbq_store.groups_of($4, false))))"
      " ORDER BY family, profile COLLATE \"C\", is_group, entity COLLATE \"C\"",
      {filter.family, filter.profile, filter.exact,
       filter.entity ? Param(filter.entity->name) : Param(std::nullopt), filter.entity && filter.entity->is_group,
       filter.with_its_groups});
  std::vector<AuthorityRecord> records(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    records[row] = {rows.text(row, 0),
                    rows.text(row, 1),
                    {rows.text(row, 2), rows.boolean(row, 3)},
                    split(rows.bytes(row, 4), ',')};
  }
  return records;
}

bool may(Connection& connection, const Principal& who, const std::string& family, const std::string& name,
         const std::string& right) {
  return connection.query("SELECT dbq_store.may($1, $2, $3, $4, $5)", {who.name, who.is_role, family, name, right})
      .boolean();
}

Rights rights_held(Connection& connection, const Entity& entity, const std::string& family, const std::string& name,
                   const Rights& wanted) {
  return connection
      .query(
          "SELECT r FROM unnest($5::text[]) r WHERE CASE WHEN $2"
          " THEN $1 = 'mqm' OR r IN (SELECT unnest(rights) FROM dbq_store.best_record($3, $4, $1, true))"
          " ELSE dbq_store.may($1, to_regrole(quote_ident($1)) IS NOT NULL"
          "                        AND NOT EXISTS (SELECT FROM dbq_store.account WHERE name = $1), $3, $4, r) END",
          {entity.name, entity.is_group, family, name, text_array(wanted)})
      .texts();
}

QueueNames queues_open_to(Connection& connection, const Principal& who, const std::string& right) {
  if (is_administrator(connection, who)) return std::nullopt;
  return connection.query("SELECT unnest(dbq_store.queues_open_to($1, $2, $3))", {who.name, who.is_role, right})
      .texts();
}

Json rights_on_queues(Connection& connection, const Principal& who, const std::vector<std::string>& queues) {
  return Json::parse(
      connection
          .query("SELECT coalesce(json_object_agg(name, ARRAY(SELECT r FROM "
                 "unnest('{dsp,browse,chg,get,put}'::text[]) r WHERE CASE"
                 " WHEN (SELECT dbq_store.is_administrator($1, $2)) THEN true WHEN id IS NULL THEN false"
                 " WHEN r IN ('dsp', 'browse') THEN dbq_store.may_look($1, $2, name, group_name, r) ELSE "
                 "dbq_store.may($1, $2, 'QUEUE', name, r) END)), '{}')"
                 " FROM (SELECT DISTINCT unnest($3::text[])) given(name) LEFT JOIN dbq_store.queue USING (name)",
                 {who.name, who.is_role, text_array(queues)})
          .bytes(0, 0));
}

bool is_administrator(Connection& connection, const Principal& who) {
  return connection.query("SELECT dbq_store.is_administrator($1, $2)", {who.name, who.is_role}).boolean();
}

std::pair<std::string, std::string> guard_of(Connection& connection, const std::string& address) {
  const Result row = connection.query("SELECT * FROM dbq_store.guard_of($1)", {address});
  return {row.text(0, 0), row.text(0, 1)};
}

std::string explain_refusal(Connection& connection, const Principal& who, const std::string& family,
                            const std::string& name) {
  return connection.query("SELECT dbq_store.explain_refusal($1, $2, $3, $4)", {who.name, who.is_role, family, name})
      .text();
}

std::vector<User> list_users(Connection& connection, const std::optional<std::string>& name) {
  const Result rows = connection.query(
      "SELECT name, password, array_to_string(groups, ',') FROM dbq_store.account WHERE $1::text IS NULL OR name = "
      "$1"
      " ORDER BY name COLLATE \"C\"",
      {name});
  std::vector<User> users(rows.rows());
  for (int row = 0; row < rows.rows(); ++row)
    users[row] = {rows.text(row, 0), rows.text(row, 1), split(rows.bytes(row, 2), ',')};
  return users;
}

void store_user(Connection& connection, const User& user) {
  connection.query(
      "INSERT INTO dbq_store.account VALUES ($1, $2, ARRAY(SELECT DISTINCT unnest($3::text[]) ORDER BY 1),"
      " dbq_store.mark_of_role($1)) ON CONFLICT (name) DO UPDATE SET password = excluded.password,"
      " groups = excluded.groups, role_mark = CASE WHEN account.password IS DISTINCT FROM excluded.password"
      " THEN account.role_mark ELSE excluded.role_mark END",
      {user.name, null_if_empty(user.password), text_array(user.groups)});
}

void delete_user(Connection& connection, const std::string& name) {
  connection.query("DELETE FROM dbq_store.account WHERE name = $1", {name});
}

}  // namespace tpmon::dbq
