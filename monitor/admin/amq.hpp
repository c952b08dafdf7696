#pragma once

// The numbers of the AMQ messages with which MQSC commands answer. failure.hpp has those of refusals.

namespace tpmon::admin::amq {

constexpr int channel_resolved = 8017;
constexpr int channel_starting = 8018;
constexpr int channel_stopping = 8019;
constexpr int channel_pinged = 8020;
constexpr int listener_starting = 8021;
constexpr int queue_cleared = 8022;
constexpr int channel_reset = 8023;
constexpr int subscription_status = 8099;
constexpr int connection = 8276;
constexpr int queue = 8409;
constexpr int manager_pinged = 8415;
constexpr int channel_status = 8417;
constexpr int cluster_manager = 8441;
constexpr int queue_status = 8450;
constexpr int security_refreshed = 8560;
constexpr int listener_status = 8631;
constexpr int manager_status = 8705;
constexpr int listener_stopping = 8706;
constexpr int service_stopping = 8732;
constexpr int service_starting = 8733;
constexpr int topic_status = 8754;
constexpr int authority_set = 8862;
constexpr int authority_deleted = 8863;
constexpr int authority_record = 8864;
constexpr int entity_authority = 8866;
constexpr int channel_rule_set = 8877;
constexpr int channel_rule = 8878;
constexpr int channel_rules_disabled = 8898;
constexpr int channel_user = 9783;

}  // namespace tpmon::admin::amq
