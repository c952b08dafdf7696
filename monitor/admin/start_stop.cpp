// CLEAR, START, STOP and REFRESH.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/mq/objects.hpp"
#include "dbq/mq/sender_channels.hpp"
#include "monitor/admin/amq.hpp"
#include "monitor/admin/handlers.hpp"

namespace tpmon::admin {
namespace {

// Several monitors on one host cannot all have the port, so one that listens is enough.
void confirm_listening(Session& session, const mqsc::Object& object) {
  std::string problem;
  for (const Json& gateway : session.gateways()) {
    for (const Json& listener : gateway["listeners"]) {
      if (listener["noun"] != object.noun || listener["name"] != object.name) continue;
      if (listener.value("problem", "").empty()) return;
      problem = listener["problem"];
    }
  }
  if (problem.empty()) return session.note("no monitor is running; it will listen when one does");
  throw Failure(failures::cannot_listen,
                fmt::format("{} {} is not listening: {}. The monitor keeps trying until it is stopped",
                            object.kind().title, object.name, problem));
}

// A new generation has the monitors start it afresh, so a START also ends the wait for a retry.
void start_or_stop_sender(Session& session, mqsc::Object channel, bool start, bool stay_stopped) {
  const Fields status = sender_fields(session, channel);
  if (start && !status.empty() && status[0].value == "RUNNING") return;
  channel.started = start;
  channel.stopped = !start && (stay_stopped || channel["CHLTYPE"] == "CLUSSDR");
  ++channel.generation;
  dbq::store_state(session.connection, channel);
  dbq::forget_sender_status(session.connection, channel.name);
  session.afterwards = [&session, channel] {
    const bool no_monitor = session.gateways().empty();
    if (channel.started && no_monitor) session.note("no monitor is running; it will send when one does");
    if (!channel.started && dbq::await_idle_sender(session.connection, channel.name) > 0)
      session.note("a batch is in doubt; the next start settles it");
  };
}

}  // namespace

void clear_queue(Session& session, const Command& command) {
  const mqsc::Object queue = session.find(command);
  session.demand("QUEUE", queue.name, "clr");
  const std::int64_t cleared = dbq::clear_queue(session.connection, queue.name);
  session.say(amq::queue_cleared, "Queue cleared");
  session.note(fmt::format("messages discarded: {}", cleared));
}

void start_or_stop(Session& session, const Command& command) {
  Command named = command;
  if (named.name.empty()) named.name = "SYSTEM.DEFAULT.LISTENER.TCP";
  mqsc::Object object = session.find(named);
  session.demand(object.family(), object.name, "ctrl");
  const bool start = command.verb() == "START";
  const bool channel = object.noun == "CHANNEL";
  const bool listens = !channel || object["CHLTYPE"] == "AMQP";
  const bool already = listens || object["CHLTYPE"] == "SDR" ? object.started == start : object.stopped != start;
  if (already && command["IGNSTATE"] == "NO")
    throw Failure(
        start ? failures::already_started : failures::already_stopped,
        fmt::format("{} {} is already {}", object.kind().title, object.name, start ? "started" : "stopped"));

  static const std::map<std::string, std::pair<int, int>> numbers{
      {"CHANNEL", {amq::channel_starting, amq::channel_stopping}},
      {"LISTENER", {amq::listener_starting, amq::listener_stopping}},
      {"SERVICE", {amq::service_starting, amq::service_stopping}}};
  session.say(start ? numbers.at(object.noun).first : numbers.at(object.noun).second,
              fmt::format("Request to {} {} {} accepted", start ? "start" : "stop",
                          channel                    ? "channel"
                          : object.noun == "SERVICE" ? "service"
                                                     : "listener",
                          object.name));
  if (object.noun == "SERVICE") return session.note("it has no effect here: " + object.kind().unused);
  if (object.sends() && !object.built_in)
    return start_or_stop_sender(session, object, start, command.verb() == "STOP" && command["STATUS"] == "STOPPED");
  if (channel && !object.serves_clients() && !object.receives())
    return session.note("it has no effect here: tpmon does not run this channel");

  object.started = start && listens;
  object.stopped = !start && (!channel || command["STATUS"] == "STOPPED");
  if (!start) ++object.generation;
  dbq::store_state(session.connection, object);
  session.afterwards = [&session, object] {
    if (object.started) return confirm_listening(session, object);
    session.gateways();
  };
}

void refresh_security(Session& session, const Command& command) {
  session.demand("QMGR", "", "chg");
  session.say(amq::security_refreshed, "Security cache refreshed");
  // Nothing else is cached.
  if (command.has("TYPE") && command["TYPE"] != "SSL") return;
  mqsc::Object manager = *dbq::find_object(session.connection, "QMGR", "");
  ++manager.generation;
  dbq::store_state(session.connection, manager);
  session.afterwards = [&session] {
    for (const Json& gateway : session.gateways()) {
      if (gateway.value("keys_problem", "").empty()) continue;
      throw Failure(failures::bad_keys,
                    fmt::format("Instance {} did not load the key repository: {}", gateway["instance"].get<int>(),
                                gateway["keys_problem"].get<std::string>()));
    }
  };
}

}  // namespace tpmon::admin
