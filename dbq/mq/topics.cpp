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
                       {subscriber.user, subscriber.filter, subscriber.durable_name});
}

OpenQueue subscribe(Connection& connection, const Subscriber& subscriber) {
  Result made;
  if (subscriber.user) {
    made = connection.query("SELECT dbq_store.subscribe_user($1, $2, $3, $4, $5)",
                            {subscriber.user, subscriber.filter, subscriber.durable_name, subscriber.gateway,
                             subscriber.hears_multicast});
  } else if (subscriber.durable_name) {
    made = connection.query("SELECT dbq_store.subscribe_durably(NULL, $1, $2)",
                            {subscriber.filter, subscriber.durable_name});
  } else {
    made = connection.query("SELECT dbq_store.subscribe(NULL, $1, NULL, false)", {subscriber.filter});
  }
  const std::string name = made.text();
  return {QueueId{static_cast<int>(connection.query("SELECT id FROM dbq_store.find_queue($1)", {name}).integer())},
          name};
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
  mqsc::Attributes terms{{"COMMINFO", object->name}, {"QUEUED", row.boolean(0, 1) ? "YES" : "NO"}};
  for (const char* keyword :
       {"GRPADDR", "PORT", "MCHBINT", "MSGHIST", "NSUBHIST", "MCPROP", "MONINT", "COMMEV", "CCSID", "ENCODING"})
    terms[keyword] = (*object)[keyword];
  return terms;
}

void check_topics(Connection& connection, const std::string& changed) {
  connection.query("SELECT dbq_store.check_topics($1)", {changed});
}

void store_subscription(Connection& connection, const std::string& name) {
  connection.query("SELECT dbq_store.store_subscription($1)", {name});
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
           subscriber AS "SUBUSER", destination AS "DEST", CASE WHEN multicast THEN 'YES' ELSE 'NO' END AS "MCAST",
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
