// tpmon dead.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/load/jobs.hpp"
#include "dbq/queue/dead_letters.hpp"
#include "monitor/cli/changes.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

// Rows of the table that people read. --json and --all have no limit.
constexpr std::int64_t most_listed = 100;

dbq::DeadFilter filter_of(const Context& context) {
  const auto& arguments = context.arguments;
  arguments.allow_one_of({"-q", "-d"});
  return {arguments.text("-q"), arguments.text("--job"),
          arguments.choice("--reason",
                           {"rejected", "rollback_limit", "skipped", "undeliverable", "undeliverable_reply"}),
          arguments.integer("--id", 1), arguments.text("-d")};
}

using Found = dbq::FoundDead;

Found find(Context& context) {
  return dbq::find_dead(context.databases(), filter_of(context));
}

void print_summary(const Found& found) {
  print_table(
      found.summary,
      {{"ORIGIN", "queue"}, {"REASON", "reason"}, {"COUNT", "count"}, {"FIRST", "first_at"}, {"LAST", "last_at"}});
}

void list_dead(Context& context) {
  const Found found = find(context);
  if (context.json() && context.arguments.has("--summary")) return print_json(found.summary);
  if (!context.json() && found.count == 0) return fmt::print("There are no dead letters.\n");
  if (context.arguments.has("--summary")) return print_summary(found);

  Listing listing(context.json(), {{"ID", "id"},
                                   {"ORIGIN", "queue"},
                                   {"SEQ", "seq"},
                                   {"REASON", "reason"},
                                   {"AT", "at"},
                                   {"JOB", "job"},
                                   {"RECORD", "record"},
                                   {"ERROR", "error"}});
  const auto most = context.json() || context.arguments.has("--all") ? std::nullopt : std::optional(most_listed);
  std::int64_t listed = 0;
  for (dbq::Connection* database : found.databases) {
    dbq::list_dead(*database, filter_of(context), most, false, [&](const Json& fields, std::string_view /*body*/) {
      listing.add(fields);
      ++listed;
    });
  }
  listing.close();
  if (context.json()) return;
  if (listed < found.count) fmt::print("... and {} more; --all lists them.\n", found.count - listed);
  fmt::print("\n");
  print_summary(found);
}

void show_dead(Context& context) {
  const Found found = find(context);
  JsonArray array;
  for (dbq::Connection* database : found.databases) {
    dbq::list_dead(*database, filter_of(context), std::nullopt, true,
                   [&](const Json& fields, std::string_view body) {
                     if (context.arguments.has("--raw")) return print_bytes(body);
                     if (context.json()) return array.add(with_body(fields, body));
                     print_fields(with_body(fields, body));
                     print_bytes("\n");
                   });
  }
  if (context.json()) array.close();
  if (!context.json() && !context.arguments.has("--raw") && found.count == 0)
    fmt::print("There are no dead letters.\n");
}

template <class Change>
void change(Context& context, const char* done, Change apply) {
  const dbq::DeadFilter filter = filter_of(context);
  if (!filter.queue && !filter.group && !filter.job && !filter.reason && !filter.id &&
      !context.arguments.has("--all")) {
    throw Error(Reason::usage, "choose the dead letters with -q, -d, --job, --reason or --id, or give --all");
  }
  const std::int64_t count = context.traced(trace::Verb::set, filter.queue.value_or(filter.group.value_or("")),
                                            [&] { return apply(context.databases(), filter); });
  if (context.json()) return print_json({{done, count}});
  fmt::print("{} {}.\n", counted(count, "dead letter"), done);
}

using LateReplays = std::map<std::string, std::int64_t>;

void warn_of_late_replays(dbq::Databases& databases, LateReplays before) {
  for (const auto& [job, count] : dbq::late_replays(databases)) {
    if (count == before[job]) continue;
    print_warning(
        fmt::format("job {} had already told its end, with {} of these counted as dead", job, count - before[job]),
        "That message is not put again, so do by hand for them whatever it set off.");
  }
}

void replay(Context& context) {
  const dbq::Replay request{corrected_body(context.arguments), context.arguments.text("--key"),
                            context.arguments.duration("--wait").value_or(std::chrono::seconds(30))};
  if (request.new_key == "") throw Error(Reason::usage, "--key is empty");
  change(context, "replayed", [&](dbq::Databases& databases, const dbq::DeadFilter& filter) {
    const LateReplays before = dbq::late_replays(databases);
    try {
      const std::int64_t replayed = dbq::replay_dead(databases, filter, request, context.actor());
      warn_of_late_replays(databases, before);
      return replayed;
    } catch (const Error& error) {
      // It may have replayed some.
      if (error.reason() != Reason::unreachable) warn_of_late_replays(databases, before);
      throw;
    }
  });
}

void purge(Context& context) {
  change(context, "purged", [&](dbq::Databases& databases, const dbq::DeadFilter& filter) {
    return dbq::purge_dead(databases, filter, context.actor());
  });
}

std::vector<Option> with_filters(std::vector<Option> more) {
  more.insert(more.begin(),
              {{"-q", "ORIGIN", "only those from this queue"},
               {"-d", "GROUP", "only those from this group's queues"},
               {"--job", "NAME", "only this job's"},
               {"--reason", "R", "rejected, rollback_limit, skipped, undeliverable or undeliverable_reply"},
               {"--id", "N", "only this one"},
               {"--all", "", "all of them"}});
  return more;
}

}  // namespace

Commands dead_letter_commands() {
  return {
      {"dead list", "", "List dead letters, with a summary by origin and reason",
       with_filters({{"--summary", "", "only the summary"}}), for_roles_with("browse", list_dead)},
      {"dead show", "", "Show dead letters with their bodies",
       with_filters({{"--raw", "", "only the body, byte for byte"}}), for_roles_with("browse", show_dead)},
      {"dead replay", "", "Put dead letters back on the tail of their queues",
       with_filters({{"--body", "FILE", "with --id, a corrected body"},
                     {"--key", "K", "with --id, a corrected key"},
                     {"--wait", "SECONDS", "how long to wait for a service to make room; default 30"},
                     why_option}),
       replay},
      {"dead purge", "", "Delete dead letters for good", with_filters({why_option}), purge},
  };
}

}  // namespace tpmon::cli
