#pragma once

// The MQSC commands. Each runs inside a transaction of execute()'s, unless it is a DISPLAY, and fails by throwing.
// A check_ function needs no database, and has passed before its command runs.

#include "monitor/admin/session.hpp"

namespace tpmon::admin {

using mqsc::Command;

void check_object(const Command& command);
void define_object(Session& session, const Command& command);
void alter_object(Session& session, const Command& command);
void delete_object(Session& session, const Command& command);
void display_objects(Session& session, const Command& given);

void clear_queue(Session& session, const Command& command);
void start_or_stop(Session& session, const Command& command);
void refresh_security(Session& session, const Command& command);

void ping_channel(Session& session, const Command& command);
void reset_channel(Session& session, const Command& command);
void resolve_channel(Session& session, const Command& command);
void display_cluster_queues(Session& session, const Command& command);
void display_cluster_managers(Session& session, const Command& command);
// Of DISPLAY CHSTATUS; none if the channel has never been started.
Fields sender_fields(Session& session, const mqsc::Object& channel);

void check_multicast_value(const std::string& keyword, const std::string& value);
// After any object is stored.
void settle_pubsub(Session& session, mqsc::Object object, const mqsc::Object* before);
// Why a topic or a subscription still needs the object.
std::optional<std::string> why_in_use(Session& session, const mqsc::Object& object);
void display_topic_status(Session& session, const Command& command);
void display_subscription_status(Session& session, const Command& command);

void display_queue_status(Session& session, const Command& command);
void display_channel_status(Session& session, const Command& command);
void display_connections(Session& session, const Command& command);
void display_service_status(Session& session, const Command& command);
void display_listener_status(Session& session, const Command& command);
void display_manager_status(Session& session, const Command& command);
// CURDEPTH, IPPROCS and the like, by the name of each local queue that fits.
std::map<std::string, Fields> queue_status(Session& session, const std::string& name);

void check_rule(const Command& command);
void set_rule(Session& session, const Command& command);
void display_rules(Session& session, const Command& command);

void check_authority(const Command& command);
void change_authority(Session& session, const Command& command);
void display_authorities(Session& session, const Command& command);
void display_entity(Session& session, const Command& command);

}  // namespace tpmon::admin
