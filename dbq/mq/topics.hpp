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
  std::optional<std::string> shared_name;  // Of one that is not durable.
  selector::Selector selector;
  std::optional<std::string> deaf_to;  // The container whose publications it does not get.
  bool replaces = false;               // Its own durable one of that name is ended, if it differs.
  std::optional<std::string> client;   // The container with which its name starts. Empty for a global name.

  [[nodiscard]] const std::optional<std::string>& name() const { return durable_name ? durable_name : shared_name; }
};
// Makes or resumes the subscription, and returns its queue.
OpenQueue subscribe(Connection& connection, const Subscriber& subscriber);
// Fills in the filter and the selector's text from the durable subscription that it names.
void look_up_subscription(Connection& connection, Subscriber& subscriber);
// Throws unless its user may still receive from it.
void check_subscriber(Connection& connection, const Subscriber& subscriber);
// Ends a durable one, and discards its messages.
void unsubscribe(Connection& connection, const Subscriber& subscriber);

// The COMMINFO's attributes and name, QUEUED if a publisher must send copies, and BRIDGED if a subscriber gets
// publications over its channel too. Empty if there is no multicast.
mqsc::Attributes multicast_terms(Connection& connection, const std::string& user, const std::string& topic,
                                 bool publishes);

// For MQSC, once the object is stored or deleted.
void check_topics(Connection& connection, const std::string& changed);
void store_subscription(Connection& connection, const std::string& name, const selector::Selector& selector);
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
