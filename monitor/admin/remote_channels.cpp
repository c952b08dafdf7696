// The commands that are only for channels between queue managers, and for clusters.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/mq/objects.hpp"
#include "dbq/mq/receiver_channels.hpp"
#include "dbq/mq/sender_channels.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

mqsc::Object find_channel(Session& session, const Command& command, const char* right, bool may_receive) {
  mqsc::Object channel = session.find(command);
  session.demand("CHANNEL", channel.name, right);
  if (channel.sends() || (may_receive && channel.receives())) return channel;
  throw Failure(failures::wrong_channel_type,
                fmt::format("{} is not for a channel with CHLTYPE({})", command.verb(), channel["CHLTYPE"]));
}

bool in_cluster(const Command& command, const Json& cluster) {
  return !command.has("CLUSTER") || mqsc::fits(command["CLUSTER"], cluster.get<std::string>());
}

}  // namespace

void ping_channel(Session& session, const Command& command) {
  const Json found = session.ping(find_channel(session, command, "ctrl", false).name);
  if (found.is_null())
    throw Failure(failures::no_monitor, "No monitor answered, and only a running one can dial the partner");
  if (found.contains("problem"))
    throw Failure({failures::partner_unavailable.message, found["code"]},
                  "The partner is not available: " + found["problem"].get<std::string>());
  session.say(amq::channel_pinged, "Ping channel complete");
  session.note(
      fmt::format("{} answered at {}", found["partner"].get<std::string>(), found["at"].get<std::string>()));
}

void reset_channel(Session& session, const Command& command) {
  const mqsc::Object channel = find_channel(session, command, "ctrlx", true);
  channel.sends() ? dbq::reset_sender(session.connection, channel.name, std::stoll(command["SEQNUM"]))
                  : dbq::reset_receiver(session.connection, channel.name);
  session.say(amq::channel_reset, "Channel reset");
  if (channel.receives()) session.note("it takes up its sender's count at the next connection");
}

void resolve_channel(Session& session, const Command& command) {
  if (!command.has("ACTION")) throw Failure(failures::bad_value, "RESOLVE needs ACTION(COMMIT) or ACTION(BACKOUT)");
  const mqsc::Object channel = find_channel(session, command, "ctrlx", false);
  const int messages = dbq::await_idle_sender(session.connection, channel.name);
  const std::int64_t through = command["ACTION"] == "BACKOUT" ? 0
                               : command.has("SEQNUM")        ? std::stoll(command["SEQNUM"])
                                                              : INT64_MAX;
  const int removed = dbq::resolve_sender(session.connection, channel.name, through);
  session.say(amq::channel_resolved, "Channel resolved");
  session.note(messages == 0
                   ? "it was not in doubt"
                   : fmt::format("messages removed: {}; to be sent again: {}", removed, messages - removed));
}

Fields sender_fields(Session& session, const mqsc::Object& channel) {
  Fields fields;
  for (Json& row : dbq::sender_status(session.connection, channel.name)) {
    const Json details = std::move(row["details"]);
    row.erase("details");
    row.update(details);
    if (row["STATUS"] != "RUNNING" && row["STATUS"] != "PAUSED") row["CONNAME"] = channel["CONNAME"];
    for (const char* first : {"STATUS", "CONNAME", "RQMNAME", "XMITQ", "REASON"}) {
      fields.push_back(field(first, row[first]));
      row.erase(first);
    }
    for (const auto& [keyword, value] : row.items()) fields.push_back(field(keyword, value));
  }
  return fields;
}

void display_cluster_queues(Session& session, const Command& command) {
  bool any = false;
  for (const Json& row : dbq::cluster_queues(session.connection)) {
    const std::string name = row["QUEUE"];
    if (!mqsc::fits(command.name, name) || !in_cluster(command, row["CLUSTER"]) ||
        !session.may("QUEUE", name, "dsp"))
      continue;
    Fields fields;
    for (const auto& [keyword, value] : row.items()) fields.push_back(field(keyword, value));
    fields.insert(fields.begin() + 1, {"TYPE", "QCLUSTER"});
    any |= session.show(command, amq::queue, "Queue", fields, command.asked.empty() ? fields.size() : 4);
  }
  if (!any) throw Failure(failures::not_found, fmt::format("Cluster queue {} not found", command.name));
}

void display_cluster_managers(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  bool any = false;
  for (const mqsc::Object& channel : dbq::list_objects(session.connection, "CHANNEL", "*")) {
    const Fields status = channel["CHLTYPE"] == "CLUSSDR" ? sender_fields(session, channel) : Fields{};
    if (status.empty() || !mqsc::fits(command.name, status[2].value)) continue;
    for (const Json& cluster : dbq::clusters_of(session.connection, channel.name)) {
      const Fields fields{{"CLUSQMGR", status[2].value},
                          field("CLUSTER", cluster),
                          {"CHANNEL", channel.name},
                          status[0],
                          status[1],
                          status[3]};
      if (in_cluster(command, cluster))
        any |= session.show(command, amq::cluster_manager, "Cluster Queue Manager", fields,
                            command.asked.empty() ? fields.size() : 3);
    }
  }
  if (!any) throw Failure(failures::not_found, fmt::format("Cluster queue manager {} not found", command.name));
}

}  // namespace tpmon::admin
