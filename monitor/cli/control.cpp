// The commands that change a queue's state.

#include "monitor/admin/queue_control.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/queue/forward.hpp"
#include "monitor/cli/changes.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

void carry_out(Context& context, const admin::QueueChange& change, const char* message_id = "KFSB95647-I") {
  const dbq::Target target = context.target();
  const Json results = context.traced(trace::Verb::set, target.name,
                                      [&] { return admin::change_queues(context.databases(), target, change); });
  print_changes(context, results, std::string(message_id) + " ");
}

// For the commands whose -g names the monitor.
void operate(Context& context, const admin::QueueChange& change, const char* message_id = "KFSB95647-I") {
  if (const auto reader = context.arguments.text("-g")) context.check_reader(*reader);
  carry_out(context, change, message_id);
}

void stop_reading(Context& context) {
  operate(context, admin::stopping(context.actor()));
}

void start_reading(Context& context) {
  operate(context, admin::resuming(context.actor()));
}

void skip(Context& context) {
  const auto seq = context.arguments.integer("-n", 1);
  const std::string extent = context.arguments.choice("-s", {"one", "num", "all"}).value_or("one");
  if (extent == "num" && !seq)
    throw Error(Reason::usage, "-s num needs -n, the number of the last message to skip");
  if (extent == "all" && seq) throw Error(Reason::usage, "-s all takes no -n");
  if (seq && context.target().is_group) throw Error(Reason::usage, "-n is a number on one queue, and needs -q");
  operate(context, admin::skipping(extent, seq, context.actor()), "KFSB95634-I");
}

void inhibit(Context& context) {
  operate(context, admin::inhibiting(context.arguments.choice("-s", {"on", "off"}) != "off", context.actor()));
}

void change_reader(Context& context) {
  carry_out(context,
            admin::moving_to(context.arguments.required("-g"), context.arguments.has("-f"), context.actor()));
}

void connect(Context& context) {
  operate(context, admin::connecting(context.arguments.required("-v"), context.actor()));
}

void release(Context& context) {
  operate(context, admin::releasing(context.arguments.required("-v"), context.actor()));
}

void resolve(Context& context) {
  const std::string queue = context.arguments.required("-q");
  if (!context.arguments.has("--action")) throw Error(Reason::usage, "--action send or --action skip is required");
  const bool set_aside = context.arguments.choice("--action", {"send", "skip"}) == "skip";
  context.database_of({queue});
  std::optional<std::int64_t> skipped;
  for (const std::string& home : context.databases().homes()) {
    if (const auto here = dbq::resolve_forwarding(context.databases().at(home), queue, set_aside, context.actor()))
      skipped = skipped.value_or(0) + *here;
  }
  if (!skipped) throw Error(Reason::refused, "no forwarding of " + queue + " is in doubt");
  if (context.json()) return print_json({{"queue", queue}, {"skipped", *skipped}});
  fmt::print("Forwarding of {} goes on, with {} moved to the dead-letter queue.\n", queue,
             counted(*skipped, "message"));
}

std::vector<Option> with_target(std::vector<Option> more, const Option& g = reader_option) {
  more.insert(more.begin(), {queue_option, group_option, g});
  more.push_back(why_option);
  return more;
}

}  // namespace

Commands control_commands() {
  const Option service_option{"-v", "SERVICE", "the service"};
  return {
      {"eedbqstop", "", "Stop reading a queue, returning once no transaction on it is in flight", with_target({}),
       stop_reading},
      {"eedbqstart", "", "Resume reading a queue, and clear its rollback count", with_target({}), start_reading},
      {"eedbqskip", "", "Make dead letters of the messages at the front of a stopped queue",
       with_target({{"-s", "one|num|all", "the head (the default), all up to -n, or all"},
                    {"-n", "SEQ", "a message's number; with -s one it must be the head's"}}),
       skip},
      {"eedbqinhibit", "", "Refuse puts to a queue, or allow them again",
       with_target({{"-s", "on|off", "default on"}}), inhibit},
      {"eedbqchgr", "", "Make another monitor the reader of a queue",
       with_target({{"-f", "", "even if it is being read, or the new reader has no service for it"}},
                   {"-g", "READER", "the name of the new reader"}),
       change_reader},
      {"eedbqcnct", "", "Connect a queue to a service of its group", with_target({service_option}), connect},
      {"eedbqrels", "", "Release a queue from its service", with_target({service_option}), release},
      {"resolve",
       "",
       "Let a queue's forwarding go on after one of its databases was restored",
       {queue_option,
        {"--action", "send|skip", "send the messages that may have arrived already, or make dead letters of them"},
        why_option},
       resolve},
  };
}

}  // namespace tpmon::cli
