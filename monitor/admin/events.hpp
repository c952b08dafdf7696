#pragma once

// Event messages: JSON with the names of MQ's fields and reasons. A channel event is PCF if EVENTFMT says so.

#include "base/json.hpp"
#include "monitor/security/admission.hpp"

namespace tpmon::admin {

constexpr const char* channel_event_queue = "SYSTEM.ADMIN.CHANNEL.EVENT";

// For a step that refused or warned. Nothing if CHLEV is disabled, or no record was the cause.
std::optional<std::string> blocked_event(const security::Policy& policy, const security::Applicant& applicant,
                                         const security::Verdict& verdict, const security::Finding& finding);

constexpr const char* pubsub_event_queue = "SYSTEM.ADMIN.PUBSUB.EVENT";

// With the fields that every event has, then these.
std::string multicast_event(const security::Policy& policy, const security::Applicant& applicant,
                            const char* reason, const Json& fields);

}  // namespace tpmon::admin
