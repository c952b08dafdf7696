#pragma once

// The names by which a channel's client asks for what AMQP itself lacks.

#include <string>

namespace tpmon {

inline const std::string topic_scheme = "topic://";
// For a copy of what its publisher has multicast.
inline const std::string multicast_scheme = "multicast://";
// For a message that asks where the call with its correlation id is.
inline const std::string inquiry_scheme = "inquiry://";
// A request with this annotation is a call.
constexpr const char* call_annotation = "x-opt-call";
// A message with this one stands where a multicast subscriber has missed bridged publications.
constexpr const char* missed_annotation = "x-opt-missed";
constexpr const char* dedup_property = "dedup";

// A source with the first capability has the subscription that its link's name gives, whatever the container.
constexpr const char* global_capability = "global";
// A link with no source does the same by ending its name in this, as JMS clients do.
inline const std::string global_suffix = "|global";
// A source with this one hears the group as well. A target with one of the others asks how to use the group.
constexpr const char* multicast_capability = "multicast";
constexpr const char* publisher_capability = "multicast-publisher";
constexpr const char* subscriber_capability = "multicast-subscriber";

// Properties of a connection, for the activity trace.
constexpr const char* application_property = "application";
constexpr const char* trace_property = "activity-trace";

}  // namespace tpmon
