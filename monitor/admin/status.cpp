// DISPLAY of what is running. The gateways report each connection and link with MQSC's own keywords.

#include "dbq/catalog/status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dbq/mq/objects.hpp"
#include "dbq/mq/receiver_channels.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

void append(Fields& fields, const Json& object, std::initializer_list<const char*> keywords) {
  for (const char* keyword : keywords) fields.push_back(field(keyword, object.at(keyword)));
}

template <class Visit>
void each_link(const Json& gateways, Visit visit) {
  for (const Json& gateway : gateways) {
    for (const Json& connection : gateway["connections"]) {
      for (const Json& link : connection["links"]) {
        if (link.contains("QUEUE")) visit(connection, link);
      }
    }
  }
}

Fields listener_fields(const Json& gateway, const Json& listener) {
  return {{"STATUS", listener.value("problem", "").empty() ? "RUNNING" : "RETRYING"},
          field("PORT", listener["port"]),
          field("INSTANCE", gateway["instance"]),
          field("IPADDR", listener["address"]),
          field("REASON", listener["problem"])};
}

}  // namespace

std::map<std::string, Fields> queue_status(Session& session, const std::string& name) {
  std::map<std::string, std::pair<int, int>> handles;
  each_link(session.gateways(), [&](const Json& /*connection*/, const Json& link) {
    handles[link["QUEUE"]].first += link["INPUT"] == "NO" ? 0 : 1;
    handles[link["QUEUE"]].second += link["OUTPUT"] == "NO" ? 0 : 1;
  });
  std::map<std::string, Fields> status;
  for (const Json& row : dbq::queue_status(session.connection, name)) {
    const auto [inputs, outputs] = handles[row["queue"]];
    status[row["queue"]] = {field("CURDEPTH", row["depth"]),
                            field("IPPROCS", inputs),
                            field("OPPROCS", outputs),
                            field("MSGAGE", row["oldest_age_s"].is_null() ? Json(0) : row["oldest_age_s"]),
                            {"UNCOM", row["uncommitted"] == true ? "YES" : "NO"},
                            field("REASON", row["reason"])};
  }
  return status;
}

void display_queue_status(Session& session, const Command& command) {
  const auto visible = [&](const std::string& queue) {
    return mqsc::fits(command.name, queue) && session.may("QUEUE", queue, "dsp");
  };
  if (!command.name.ends_with('*')) session.demand("QUEUE", command.name, "dsp");
  bool any = false;
  if (command["TYPE"] == "HANDLE") {
    each_link(session.gateways(), [&](const Json& connection, const Json& link) {
      if (!visible(link["QUEUE"]) || (command["OPENTYPE"] != "ALL" && link[command["OPENTYPE"]] == "NO")) return;
      Fields fields{field("QUEUE", link["QUEUE"]),
                    {"TYPE", "HANDLE"},
                    field("APPLTAG", connection["RAPPLTAG"]),
                    field("USERID", connection["MCAUSER"])};
      append(fields, connection, {"CHANNEL", "CONNAME"});
      append(fields, link, {"INPUT", "OUTPUT", "BROWSE", "UNSETTLED"});
      any |= session.show(command, amq::queue_status, "queue status", fields,
                          command.asked.empty() ? fields.size() : 2);
    });
  } else {
    for (auto& [queue, fields] : queue_status(session, command.name)) {
      fields.insert(fields.begin(), {{"QUEUE", queue}, {"TYPE", "QUEUE"}});
      const bool all = command.asked.empty() && !command.name.ends_with('*');
      if (visible(queue))
        any |= session.show(command, amq::queue_status, "queue status", fields, all ? fields.size() : 3);
    }
  }
  if (!any) throw Failure(failures::no_queue_status, fmt::format("Queue status for {} not found", command.name));
}

void display_channel_status(Session& session, const Command& command) {
  if (!command.name.ends_with('*')) session.demand("CHANNEL", command.name, "dsp");
  const Json gateways = session.gateways();
  const bool saved = command["CURRENT"] == "SAVED";
  bool any = false;
  for (const mqsc::Object& channel : dbq::list_objects(session.connection, "CHANNEL", command.name)) {
    if (!session.may("CHANNEL", channel.name, "dsp") ||
        (command.has("CHLTYPE") && command["CHLTYPE"] != channel["CHLTYPE"]))
      continue;
    const auto show = [&](Fields fields, std::size_t always) {
      fields.insert(fields.begin(), {{"CHANNEL", channel.name}, {"CHLTYPE", channel["CHLTYPE"]}});
      any |= session.show(command, amq::channel_status, "Channel Status", fields, 2 + always);
    };
    if (channel.sends()) {
      const Fields fields = sender_fields(session, channel);
      const bool dormant = fields.empty() || (!channel.started && !channel.stopped && channel["CHLTYPE"] == "SDR");
      if (!fields.empty() && (!dormant || saved)) show(fields, fields[4].value.empty() ? 4 : 5);
      continue;
    }
    const Json receipts =
        channel.receives() ? dbq::receiver_status(session.connection, channel.name) : Json::array();
    if (saved) {
      for (const Json& receipt : receipts) {
        Fields fields;
        append(fields, receipt, {"RQMNAME", "LSTSEQNO", "LSTLUWID"});
        show(fields, 3);
      }
      continue;
    }
    if (channel.stopped) show({{"STATUS", "STOPPED"}}, 1);
    for (const Json& gateway : gateways) {
      for (const Json& listener : gateway["listeners"]) {
        if (listener["noun"] == "CHANNEL" && listener["name"] == channel.name)
          show(listener_fields(gateway, listener), listener.value("problem", "").empty() ? 2 : 5);
      }
      for (const Json& connection : gateway["connections"]) {
        if (connection["CHANNEL"] != channel.name ||
            (command.has("CONNAME") && connection["CONNAME"] != command["CONNAME"]))
          continue;
        Fields fields{{"STATUS", "RUNNING"}};
        if (channel.receives()) append(fields, connection, {"RQMNAME"});
        append(fields, connection,
               {"CONNAME", "MCAUSER", "CLNTUSER", "RAPPLTAG", "MSGS", "BYTSRCVD", "BYTSSENT", "CHSTADA", "CHSTATI",
                "HBINT", "SECPROT", "SSLCIPH", "SSLPEER", "SSLCERTI"});
        fields.push_back(field("INSTANCE", gateway["instance"]));
        for (const Json& receipt : receipts) {
          if (receipt["RQMNAME"] == connection["RQMNAME"]) append(fields, receipt, {"LSTSEQNO", "LSTLUWID"});
        }
        show(fields, channel.receives() ? 4 : 3);
      }
    }
  }
  if (!any) throw Failure(failures::no_channel_status, "Channel Status not found");
}

void display_connections(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  bool any = false;
  for (const Json& gateway : session.gateways()) {
    for (const Json& connection : gateway["connections"]) {
      const std::string id =
          fmt::format("{:08X}{:08X}", gateway["instance"].get<int>(), connection["number"].get<unsigned>());
      Fields fields{{"CONN", id},
                    {"TYPE", "CONN"},
                    field("APPLTAG", connection["RAPPLTAG"]),
                    field("USERID", connection["MCAUSER"])};
      append(fields, connection, {"CHANNEL", "CONNAME"});
      if (mqsc::fits(command.name, id))
        any |=
            session.show(command, amq::connection, "Connection", fields, command.asked.empty() ? fields.size() : 2);
    }
  }
  if (!any) throw Failure(failures::no_connection, "Connection identifier not found");
}

void display_service_status(Session& /*session*/, const Command& command) {
  throw Failure(failures::not_found,
                fmt::format("No service {} is running: tpmon never runs their programs", command.name));
}

void display_listener_status(Session& session, const Command& command) {
  if (!command.name.ends_with('*')) session.demand("LISTENER", command.name, "dsp");
  bool any = false;
  for (const Json& gateway : session.gateways()) {
    for (const Json& listener : gateway["listeners"]) {
      const std::string name = listener["name"];
      if (listener["noun"] != "LISTENER" || !mqsc::fits(command.name, name) ||
          !session.may("LISTENER", name, "dsp"))
        continue;
      Fields fields = listener_fields(gateway, listener);
      fields.insert(fields.begin(), {"LISTENER", name});
      any |= session.show(command, amq::listener_status, "listener status", fields,
                          command.asked.empty() ? fields.size() : 2);
    }
  }
  if (!any) throw Failure(failures::not_found, fmt::format("No listener {} is running", command.name));
}

void display_manager_status(Session& session, const Command& command) {
  session.demand("QMGR", "", "dsp");
  const Json gateways = session.gateways();
  std::size_t connections = 0;
  for (const Json& gateway : gateways) connections += gateway["connections"].size();
  session.show(command, amq::manager_status, "Queue Manager Status",
               {{"QMNAME", dbq::manager_name(session.connection)},
                {"STATUS", gateways.empty() ? "ENDED" : "RUNNING"},
                field("CONNS", connections)},
               2);
}

}  // namespace tpmon::admin
