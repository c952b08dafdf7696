#include "dbq/mq/topics.hpp"

#include <nlohmann/json.hpp>

#include "base/sqlstates.hpp"
#include "dbq/mq/objects.hpp"

namespace tpmon::dbq {

void check_publisher(Connection& connection, const std::string& user, const std::string& topic) {
  connection.recurring("SELECT dbq_store.demand_publisher($1, false, $2, NULL)", {user, topic});
  connection.recurring("SELECT dbq_store.open_topic($1, false)", {topic});
}

void check_subscriber(Connection& connection, const Subscriber& subscriber) {
  connection.recurring("SELECT dbq_store.demand_subscriber($1, $2, $3)",
                       {subscriber.user, subscriber.filter, subscriber.name()});
}

// One statement, so that a lock which it cannot have leaves nothing behind.
OpenQueue subscribe(Connection& connection, const Subscriber& subscriber) {
  const std::string terms = "ROW($1, $2, $3, $4, $5, $6)::dbq_store.subscribing_terms";
  Params params{subscriber.filter,
                null_if_empty(subscriber.selector.text),
                null_if_empty(subscriber.selector.predicate),
                subscriber.deaf_to,
                subscriber.replaces,
                subscriber.client};
  std::string call = "subscribe(NULL, " + terms + ", NULL, false)";
  if (subscriber.user) {
    call = "subscribe_user($7, " + terms + ", $8, $9, $10, $11)";
    params.insert(params.end(), {subscriber.user, subscriber.name(), subscriber.durable_name.has_value(),
                                 subscriber.gateway, subscriber.hears_multicast});
  } else if (subscriber.durable_name) {
    call = "subscribe_durably(NULL, " + terms + ", $7)";
    params.emplace_back(subscriber.durable_name);
  }
  const Result made = connection.query("SELECT id, name FROM dbq_store.find_queue(dbq_store." + call + ")", params);
  return {made.as<QueueId>(0, 0), made.text(0, 1)};
}

void look_up_subscription(Connection& connection, Subscriber& subscriber) {
  const Result row = connection.query("SELECT * FROM dbq_store.find_subscription($1, $2, $3)",
                                      {subscriber.user, subscriber.durable_name, subscriber.client});
  subscriber.filter = row.text(0, 0);
  subscriber.selector = selector::parse(row.bytes(0, 1));
}

void unsubscribe(Connection& connection, const Subscriber& subscriber) {
  if (subscriber.user) {
    connection.query("SELECT dbq_store.unsubscribe_user($1, $2)", {subscriber.user, subscriber.durable_name});
  } else {
    connection.query("SELECT dbq_store.unsubscribe(session_user, $1)", {subscriber.durable_name});
  }
}

mqsc::Attributes multicast_terms(Connection& connection, const std::string& user, const std::string& topic,
                                 bool publishes) {
  const Result row =
      connection.recurring("SELECT * FROM dbq_store.multicast_terms($1, $2, $3)", {user, topic, publishes});
  if (row.is_null(0, 0)) return {};
  const auto object = find_object(connection, "COMMINFO", row.text());
  if (!object)
    throw Error(Reason::refused, "the topic's COMMINFO(" + row.text() + ") does not exist", {},
                sqlstate_of("unknown_name"));
  mqsc::Attributes terms{{"COMMINFO", object->name},
                         {"QUEUED", row.boolean(0, 1) ? "YES" : "NO"},
                         {"BRIDGED", row.boolean(0, 2) && (*object)["BRIDGE"] == "ENABLED" ? "YES" : "NO"}};
  for (const char* keyword :
       {"GRPADDR", "PORT", "MCHBINT", "MSGHIST", "NSUBHIST", "MCPROP", "MONINT", "COMMEV", "CCSID", "ENCODING"})
    terms[keyword] = (*object)[keyword];
  return terms;
}

void check_topics(Connection& connection, const std::string& changed) {
  connection.query("SELECT dbq_store.check_topics($1)", {changed});
}

void store_subscription(Connection& connection, const std::string& name, const selector::Selector& selector) {
  connection.query("SELECT dbq_store.store_subscription($1, $2)", {name, null_if_empty(selector.predicate)});
}

std::int64_t delete_subscription(Connection& connection, const std::string& name, bool purge) {
  return connection.query("SELECT dbq_store.delete_subscription($1, $2)", {name, purge}).integer();
}

std::optional<std::string> first_referrer(Connection& connection, const std::string& family,
                                          const std::string& keyword, const std::string& value) {
  const Result row = connection.query(
      "SELECT name FROM dbq_store.shown_object WHERE family = $1 AND attributes ->> $2 = $3 ORDER BY 1 LIMIT 1",
      {family, keyword, value});
  return row.rows() == 0 ? std::nullopt : std::optional(row.text());
}

Json subscription_status(Connection& connection, const std::optional<std::string>& topic) {
  return report(connection, R"(
    SELECT s.name AS "SUB", filter AS "TOPICSTR", CASE WHEN temporary_id IS NULL THEN 'YES' ELSE 'NO' END AS "DURABLE",
           CASE WHEN subscriber IS NULL AND temporary_id IS NULL THEN 'ADMIN' ELSE 'API' END AS "SUBTYPE",
           subscriber AS "SUBUSER", coalesce(selector, '') AS "SELECTOR", destination AS "DEST",
           CASE WHEN multicast THEN 'YES' ELSE 'NO' END AS "MCAST",
           (SELECT sum(dbq_store.depth(id)) FROM dbq_store.queue WHERE id = q.id OR group_name = destination) AS "CURDEPTH",
           CASE WHEN NOT dbq_store.is_group(destination) THEN dbq_store.describe_obstacle(dbq_store.obstacle(q, 1, 0), q, 0) END AS "REASON"
    FROM (SELECT * FROM dbq_store.subscription WHERE $1::text IS NULL
          UNION ALL SELECT * FROM dbq_store.subscriptions_to('/' || $1) WHERE $1 IS NOT NULL) s, dbq_store.base_queue(destination) q
    WHERE q.gateway IS NULL OR q.gateway IN (SELECT dbq_store.temporary_holders()) ORDER BY s.name COLLATE "C")",
                {topic});
}

Json topic_status(Connection& connection, const std::string& filter, const Json& in_use) {
  return report(connection, R"(
    SELECT substr(path, 2) AS "TOPICSTR", (SELECT min(name) FROM dbq_store.topic t WHERE t.path = node.path) AS "ADMIN",
           (SELECT count(*) FROM dbq_store.subscriptions_to(path)) AS "SUBCOUNT", dbq_store.topic_settings(path) AS settings
    FROM dbq_store.parse_filter($1) f, LATERAL (
      SELECT path FROM dbq_store.topic UNION SELECT stem FROM dbq_store.subscription
      UNION SELECT '/' || json_array_elements_text($2) UNION SELECT f.stem WHERE f.pattern IS NULL) node
    WHERE path <> '' AND dbq_store.is_within(path, f.stem) AND dbq_store.fits(path, f.stem, f.pattern)
    ORDER BY path COLLATE "C")",
                {filter, to_text(in_use)});
}

}  // namespace tpmon::dbq
