// run, start, stop and status.

#include <fcntl.h>
#include <fmt/core.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/host.hpp"
#include "dbq/catalog/backlog.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/membership/monitors.hpp"
#include "definitions/settings.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/waiting.hpp"
#include "monitor/console/server.hpp"
#include "monitor/gateway/gateway.hpp"
#include "monitor/supervisor/background.hpp"
#include "monitor/supervisor/registration.hpp"
#include "monitor/supervisor/supervisor.hpp"

namespace tpmon::cli {
namespace {

std::vector<Option> with_serving(std::vector<Option> own) {
  own.insert(own.end(), {{"--no-apply", "", "serve the catalog as it is"},
                         {"--console", "[ADDRESS:]PORT", "serve the web console there"},
                         {"--metrics", "[ADDRESS:]PORT", "serve /metrics, /healthz and /readyz there"},
                         {"--log-format", "text|json", "default text"}});
  return own;
}

// With the flags that stand in for settings.
definitions::Definitions served_definitions(Context& context) {
  definitions::Definitions all = context.definitions(true);
  for (const auto& [flag, key] :
       {std::pair{"--console", "console"}, {"--metrics", "metrics"}, {"--log-format", "log_format"}}) {
    try {
      if (const auto given = context.arguments.text(flag))
        definitions::find_setting<definitions::Definitions>(definitions::Form::yaml, key)->read(all, {*given});
    } catch (const Error& error) {
      throw Error(Reason::usage, fmt::format("{}: {}", flag, error.what()));
    }
  }
  console::check_settings(all);
  return all;
}

supervisor::RunOptions run_options(const Context& context, const definitions::Definitions& all) {
  return {.apply = !context.arguments.has("--no-apply"),
          .actor = context.actor(),
          .gateway = gateway::run_gateway,
          .console = all.console || all.metrics ? console::run_console : nullptr};
}

void run_in_foreground(Context& context) {
  std::signal(SIGHUP, SIG_IGN);
  const definitions::Definitions all = served_definitions(context);
  auto options = run_options(context, all);
  options.until_empty = context.arguments.has("--until-empty");
  options.wait_for_database = !options.until_empty;
  if (options.until_empty) options.gateway = options.console = nullptr;
  if (context.arguments.has("--progress") && all.log_format == LogFormat::json)
    throw Error(Reason::usage, "--progress cannot be used with a JSON log");
  options.progress_line =
      context.arguments.has("--progress") || (isatty(STDERR_FILENO) != 0 && all.log_format == LogFormat::text);
  options.on_ready = [&](dbq::MonitorId id) {
    sd_notifyf(0, "READY=1\nSTATUS=Monitor %s is running as instance %d", all.name.c_str(), static_cast<int>(id));
  };
  supervisor::run_monitor(all, context.addresses(), options);
}

void start_monitor(Context& context) {
  const definitions::Definitions all = served_definitions(context);
  const dbq::Addresses addresses = context.addresses();
  const std::string log_path = context.arguments.text("--log").value_or(all.resolve("tpmon.log"));
  const auto started = supervisor::start_in_background(all, addresses, run_options(context, all), log_path);
  if (context.json()) return print_json({{"instance", started.instance}, {"pid", started.pid}, {"log", log_path}});
  fmt::print("Monitor {} is running as instance {}, pid {}. Its log is {}.\n", all.name,
             static_cast<int>(started.instance), started.pid, log_path);
}

std::vector<Json> monitors_to_stop(Context& context) {
  const auto instance = context.arguments.integer("--instance", 1, INT32_MAX);
  std::vector<Json> chosen;
  for (const Json& monitor : dbq::list_monitors(context.databases().manager())) {
    const bool here =
        monitor["host"] == host_name() &&
        (!context.uses_definitions() || monitor["definitions"] == context.definitions().file.string());
    if (instance ? monitor["instance"] == *instance : here) chosen.push_back(monitor);
  }
  if (instance && chosen.empty()) {
    throw Error(Reason::refused, fmt::format("instance {} is not running", *instance),
                "tpmon status lists the monitors.");
  }
  if (std::ranges::any_of(chosen,
                          [&](const Json& each) { return each["definitions"] != chosen[0]["definitions"]; })) {
    throw Error(Reason::usage, "monitors of several definitions are running on this host",
                "Choose with --config or --instance; tpmon status lists them.");
  }
  return chosen;
}

[[noreturn]] void explain_pending_end(Context& context, const std::string& name) {
  std::vector<dbq::Backlog> held;
  for (const std::string& home : context.databases().homes()) {
    std::ranges::copy(dbq::backlog_of(context.databases().at(home), name), std::back_inserter(held));
  }
  throw Error(Reason::not_yet,
              fmt::format("monitor {} has not ended yet: {}", name,
                          held.empty() ? "a service is still running" : dbq::describe(held)),
              "The end stays pending, and its clients are served meanwhile. eedbqls shows what would move each "
              "queue. tpmon stop --no-drain leaves the messages for the next start, and tpmon stop --cancel calls "
              "the end off.");
}

void request_end(Context& context, const Json& instances, dbq::EndRequest request) {
  for (const Json& instance : instances)
    dbq::request_end(context.databases().manager(), instance.get<dbq::MonitorId>(), request);
}

void cancel_end(Context& context, const std::vector<Json>& chosen) {
  Json instances = Json::array();
  for (const Json& monitor : chosen) {
    const auto request =
        dbq::end_requested(context.databases().manager(), monitor["instance"].get<dbq::MonitorId>());
    if (request == dbq::EndRequest::no_drain) {
      throw Error(Reason::refused, fmt::format("instance {} is already leaving", display(monitor["instance"])),
                  "Start another once it has ended.");
    }
    if (request != dbq::EndRequest::none) instances.push_back(monitor["instance"]);
  }
  request_end(context, instances, dbq::EndRequest::none);
  if (context.json()) return print_json({{"cancelled", instances}});
  if (instances.empty()) fmt::print("No end is pending here for these definitions.\n");
  for (const Json& instance : instances) fmt::print("The end of instance {} is called off.\n", display(instance));
}

void stop_monitor(Context& context) {
  for (const char* flag : {"--no-drain", "--wait"}) context.arguments.allow_one_of({"--cancel", flag});
  const auto wait = context.arguments.duration("--wait").value_or(std::chrono::seconds(30));
  const std::vector<Json> chosen = monitors_to_stop(context);
  if (context.arguments.has("--cancel")) return cancel_end(context, chosen);
  dbq::Connection& database = context.databases().manager();
  Json instances = Json::array();
  for (const Json& monitor : chosen) instances.push_back(monitor["instance"]);
  request_end(context, instances,
              context.arguments.has("--no-drain") ? dbq::EndRequest::no_drain : dbq::EndRequest::normal);
  const bool ended = wait_until(wait, [&] {
    return std::ranges::none_of(dbq::list_monitors(database), [&](const Json& running) {
      return std::ranges::count(instances, running["instance"]) > 0;
    });
  });
  if (!ended) {
    request_end(context, instances, dbq::EndRequest::when_empty);
    explain_pending_end(context, chosen[0]["name"]);
  }
  for (const Json& instance : instances) {
    if (dbq::has_ended(database, instance.get<dbq::MonitorId>())) continue;
    throw Error(Reason::not_yet, fmt::format("instance {} lost its session before it ended", display(instance)),
                "It was killed, is frozen or is cut off. If it comes back, it ends then.");
  }
  if (context.json()) return print_json({{"ended", instances}});
  if (chosen.empty()) fmt::print("No monitor is running here for these definitions.\n");
  for (const Json& monitor : chosen)
    fmt::print("Monitor {}, instance {}, has ended.\n", display(monitor["name"]), display(monitor["instance"]));
}

void status(Context& context) {
  const Json monitors = dbq::list_monitors(context.databases().manager());
  Json totals{{"queues", 0}, {"waiting", 0}, {"stopped", 0}, {"blocked", 0}, {"inhibited", 0}, {"dead_letters", 0}};
  for (const std::string& home : context.databases().homes()) {
    const Json part = dbq::totals(context.databases().at(home));
    for (const auto& [name, value] : part.items())
      totals[name] = totals[name].get<std::int64_t>() + value.get<std::int64_t>();
  }
  const std::string manager = dbq::manager_name(context.databases().manager());
  const Json snapshot = dbq::oldest_snapshot(context.databases().manager());
  if (context.json())
    return print_json(
        {{"queue_manager", manager}, {"totals", totals}, {"oldest_snapshot", snapshot}, {"monitors", monitors}});

  fmt::print("Queue manager {}: {}, {} waiting, {} stopped, {} blocked, {} inhibited; {}\n", manager,
             counted(totals["queues"], "queue"), counted(totals["waiting"], "message"), display(totals["stopped"]),
             display(totals["blocked"]), display(totals["inhibited"]),
             counted(totals["dead_letters"], "dead letter"));
  if (!snapshot.is_null()) {
    fmt::print("Vacuum is held back {} by {}.\n", counted(snapshot["transactions"], "transaction"),
               display(snapshot["holder"]));
  }
  if (monitors.empty()) return fmt::print("No monitor is running.\n");
  print_table(monitors, {{"INSTANCE", "instance"},
                         {"MONITOR", "name"},
                         {"STATE", "state"},
                         {"HOST", "host"},
                         {"PID", "pid"},
                         {"THREADS", "threads"},
                         {"QUEUES", "queues"},
                         {"SINCE", "started_at"},
                         {"DEFINITIONS", "definitions"}});
  for (const Json& monitor : monitors) {
    for (const Json& module : monitor["modules"]) {
      fmt::print("Instance {} loaded {} (sha256 {})\n", display(monitor["instance"]), display(module["path"]),
                 display(module["sha256"]).substr(0, 12));
    }
  }
}

}  // namespace

Commands monitor_commands() {
  return {
      {"run", "", "Apply the definitions, then serve in the foreground",
       with_serving({{"--until-empty", "", "end once no queue that it reads can move"},
                     {"--progress", "", "show the progress line even when not on a terminal"}}),
       run_in_foreground},
      {"start", "", "Run a monitor in the background, returning when it is ready",
       with_serving({{"--log", "FILE", "its log; default tpmon.log beside the definitions"}}), start_monitor},
      {"stop",
       "",
       "End this host's monitor for these definitions",
       {{"--instance", "ID", "the monitor to end, on any host"},
        {"--wait", "SECONDS", "how long to wait for the end; default 30"},
        {"--no-drain", "", "finish the transactions in flight and leave; the next start is a restart"},
        {"--cancel", "", "call off an end that is still pending"}},
       stop_monitor},
      {"status", "", "Show the queue manager, its monitors and their modules", {}, status},
  };
}

}  // namespace tpmon::cli
