// tpmon delayed and tpmon schedule.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/catalog/timers.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/message_flags.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

dbq::DelayedFilter delayed_filter(Context& context) {
  const Arguments& arguments = context.arguments;
  dbq::DelayedFilter filter{context.optional_target(), non_empty(arguments, "--job"), arguments.integer("--id", 1),
                            non_empty(arguments, "--dedup")};
  if (filter.target) context.database_of(*filter.target);
  return filter;
}

void list_delayed(Context& context) {
  constexpr std::int64_t usually_listed = 100;
  context.arguments.allow_one_of({"-n", "--all"});
  const dbq::DelayedFilter filter = delayed_filter(context);
  const bool is_whole = context.json() || context.arguments.has("--all");
  const std::int64_t most =
      context.arguments.integer("-n", 1, INT64_MAX - 1).value_or(is_whole ? INT64_MAX - 1 : usually_listed);
  Listing listing(context.json(), {{"ID", "id"},
                                   {"QUEUE", "queue"},
                                   {"DUE", "due"},
                                   {"KEY", "key"},
                                   {"DEDUP", "dedup"},
                                   {"JOB", "job"},
                                   {"BODY", "body"}});
  std::int64_t found = 0;
  const dbq::Shown shown = [&](Json fields, std::string_view body) {
    if (++found > most) return;
    if (context.json()) return listing.add(with_body(std::move(fields), body));
    const std::string due = fields["due_at"];
    fields["due"] = display_time(due) + due.substr(due.find_last_of("+-"));
    fields["body"] = excerpt(body);
    listing.add(fields);
  };
  for (const std::string& home : context.databases().homes())
    dbq::list_delayed(context.databases().at(home), filter, most + 1, shown);
  if (found == 0 && !context.json()) return fmt::print("There are no delayed messages.\n");
  listing.close();
  if (found > most && !context.json()) fmt::print("... and more; --all lists them.\n");
}

void cancel_delayed(Context& context) {
  const dbq::DelayedFilter filter = delayed_filter(context);
  if (!filter.id && !(filter.dedup && filter.target))
    throw Error(Reason::usage, "choose the message with --id, or with --dedup and -q or -d");
  std::int64_t cancelled = 0;
  for (const std::string& home : context.databases().homes())
    cancelled += dbq::cancel_delayed(context.databases().at(home), filter, context.actor());
  if (cancelled == 0) {
    throw Error(Reason::refused, "no such message is delayed, so nothing was cancelled",
                "It may have come due and joined its queue. tpmon delayed list shows those that have not.");
  }
  context.json() ? print_json({{"cancelled", cancelled}})
                 : fmt::print("{} cancelled.\n", counted(cancelled, "message"));
}

void list_schedules(Context& context) {
  const Json rows = dbq::list_schedules(context.databases().manager());
  if (context.json()) return print_json(rows);
  if (rows.empty()) return fmt::print("There are no schedules.\n");
  print_table(rows, {{"SCHEDULE", "name"},
                     {"TIMING", "timing"},
                     {"ZONE", "zone"},
                     {"QUEUE", "queue"},
                     {"STATE", "state"},
                     {"NEXT", "next_at"},
                     {"LAST", "last_at"},
                     {"LATE BECAUSE", "late_because"}});
}

void run_schedule(Context& context) {
  const std::string& name = context.arguments.operands().front();
  dbq::run_schedule(context.databases().manager(), name, context.actor());
  context.json() ? print_json({{"schedule", name}, {"put", 1}})
                 : fmt::print("Put one message of schedule {}.\n", name);
}

void pause_schedule(Context& context, bool paused) {
  const std::string& name = context.arguments.operands().front();
  const bool changed = dbq::pause_schedule(context.databases().manager(), name, paused, context.actor());
  const char* state = paused ? "paused" : "active";
  if (context.json()) return print_json({{"schedule", name}, {"state", state}, {"changed", changed}});
  fmt::print("Schedule {} {} {}.\n", name, changed ? "is now" : "was already", state);
}

}  // namespace

Commands time_commands() {
  const Option id_option{"--id", "N", "the message with this id"};
  const Option dedup_option{"--dedup", "ID", "the message with this dedup id"};
  return {
      {"delayed list",
       "",
       "List the messages that wait for their time, soonest first, with their bodies",
       {queue_option,
        group_option,
        {"--job", "NAME", "only this job's"},
        id_option,
        dedup_option,
        {"-n", "N", "at most this many; default 100, or all with --json"},
        {"--all", "", "all of them"}},
       for_roles_with("browse", list_delayed)},
      {"delayed cancel",
       "",
       "Cancel a message that waits for its time",
       {queue_option, group_option, id_option, dedup_option, why_option},
       cancel_delayed},
      {"schedule list", "", "List the schedules, with their next and last ticks", {}, list_schedules},
      {"schedule run", "NAME", "Put a schedule's message now, apart from its ticks", {why_option}, run_schedule},
      {"schedule pause",
       "NAME",
       "Stop a schedule's ticks",
       {why_option},
       [](Context& context) { pause_schedule(context, true); }},
      {"schedule resume",
       "NAME",
       "Let a schedule tick again, from now",
       {why_option},
       [](Context& context) { pause_schedule(context, false); }},
  };
}

}  // namespace tpmon::cli
