#pragma once

// How an MQSC command is refused.

#include "base/error.hpp"

namespace tpmon::admin {

struct FailureKind {
  int message;  // The number of its AMQ message.
  int reason;   // MQ's reason code.
};

namespace failures {
constexpr FailureKind resource_manager_away{8101, 2102};
constexpr FailureKind command_failed{8101, 3008};
constexpr FailureKind not_offered{8101, 2298};
constexpr FailureKind not_authorized{8135, 2035};
constexpr FailureKind not_empty{8143, 2055};
constexpr FailureKind not_found{8147, 2085};
constexpr FailureKind no_subscription{8147, 2428};
constexpr FailureKind in_use{8148, 2042};
constexpr FailureKind wrong_owner{8149, 4004};
constexpr FailureKind already_exists{8150, 4001};
constexpr FailureKind wrong_type{8151, 4002};
constexpr FailureKind no_channel_status{8420, 3065};
constexpr FailureKind bad_name{8424, 4008};
constexpr FailureKind bad_topic_string{8425, 2425};
constexpr FailureKind bad_selector{8425, 2459};
constexpr FailureKind bad_group_address{8425, 2563};
constexpr FailureKind generic_runcheck{8425, 3350};
constexpr FailureKind bad_value{8425, 4005};
constexpr FailureKind no_authority_record{8459, 2085};
constexpr FailureKind no_connection{8461, 3174};
constexpr FailureKind no_queue_status{8565, 2085};
constexpr FailureKind already_started{8730, 3008};
constexpr FailureKind already_stopped{8731, 3008};
constexpr FailureKind rule_exists{8883, 3337};
constexpr FailureKind no_rule{8884, 3338};
constexpr FailureKind ranges_overlap{8885, 3343};
constexpr FailureKind cannot_listen{9218, 3008};
constexpr FailureKind in_doubt{9507, 4025};
constexpr FailureKind no_monitor{9509, 2059};
constexpr FailureKind wrong_channel_type{9547, 4034};
constexpr FailureKind partner_unavailable{9558, 2537};
constexpr FailureKind bad_keys{9660, 2393};
}  // namespace failures

class Failure : public Error {
 public:
  Failure(FailureKind kind, const std::string& text)
      : Error(Reason::refused, text), number(kind.message), code(kind.reason) {}
  int number;
  int code;
};

}  // namespace tpmon::admin
