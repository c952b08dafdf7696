#pragma once

// Topics and subscriptions. An absent user is the administrator.

#include <optional>

#include "dbq/mq/channel_calls.hpp"
#include "dbq/pg/report.hpp"
#include "definitions/mqsc/kinds.hpp"

namespace tpmon::dbq {

// Throws unless the user may.
void check_publisher(Connection& connection, const std::string& user, const std::string& topic);

struct Subscriber {
  std::optional<std::string> user;
  std::string filter;
  std::optional<std::string> durable_name;
  std::optional<MonitorId> gateway;  // With none, a subscription that is not durable ends with the session.
  bool hears_multicast = false;
};
// Makes or resumes the subscription, and returns its queue.
OpenQueue subscribe(Connection& connection, const Subscriber& subscriber);
// Throws unless its user may still receive from it.
void check_subscriber(Connection& connection, const Subscriber& subscriber);
// Ends a durable one, and discards its messages.
void unsubscribe(Connection& connection, const Subscriber& subscriber);

// The COMMINFO's attributes and name, and QUEUED if a publisher must send copies. Empty if there is no multicast.
mqsc::Attributes multicast_terms(Connection& connection, const std::string& user, const std::string& topic,
                                 bool publishes);

// For MQSC, once the object is stored or deleted.
void check_topics(Connection& connection, const std::string& changed);
void store_subscription(Connection& connection, const std::string& name);
// Returns how many messages it discarded.
std::int64_t delete_subscription(Connection& connection, const std::string& name, bool purge);
// The first object of the family with this value, if any.
std::optional<std::string> first_referrer(Connection& connection, const std::string& family,
                                          const std::string& keyword, const std::string& value);

// With MQSC's keywords. Those of a topic are the subscriptions that a publication on it would reach.
Json subscription_status(Connection& connection, const std::optional<std::string>& topic = std::nullopt);
// The topics that fit, among those of objects, of subscriptions and in `in_use`.
Json topic_status(Connection& connection, const std::string& filter, const Json& in_use);

}  // namespace tpmon::dbq
