#pragma once

// What a receiver's source asks for, in AMQP's terms and in those of its mapping for JMS.

#include "dbq/mq/topics.hpp"
#include "monitor/gateway/conditions.hpp"

namespace tpmon::gateway {

struct Filters {
  selector::Selector selector;
  bool no_local = false;
};
// Throws Refused for a filter that is unsound or unknown, since to ignore one would give unwanted messages.
Filters filters_of(pn_terminus_t* source);

// For a link whose source is the topic. Its user and its gateway are left for the caller.
dbq::Subscriber subscriber_of(pn_link_t* link, const std::string& topic, const Filters& filters,
                              const std::string& container);

// Whether the link names no node, and so asks for the durable subscription of its own name.
bool looks_up(pn_link_t* link);
dbq::Subscriber looked_up(pn_link_t* link, const std::string& user, const std::string& container);
// Writes the source that such a link is answered with.
void describe_source(pn_terminus_t* source, const dbq::Subscriber& subscriber);

}  // namespace tpmon::gateway
