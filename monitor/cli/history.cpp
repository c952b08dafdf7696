// tpmon history and tpmon find.

#include "dbq/queue/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

// --json has the bodies whole, and a table their starts.
Json with_bodies(const Context& context, Json row, const dbq::Bodies& bodies) {
  for (const auto& [name, bytes] : {std::pair{"body", bodies.body}, {"reply", bodies.reply}}) {
    if (!context.json()) row[name] = bytes ? Json(excerpt(*bytes)) : Json();
    if (context.json() && bytes) row = with_body(std::move(row), *bytes, name);
  }
  return row;
}

void history(Context& context) {
  const Arguments& arguments = context.arguments;
  const dbq::HistoryFilter filter{arguments.integer("--id", 1), arguments.text("--dedup"), arguments.text("--key"),
                                  arguments.text("--job"), arguments.text("-q")};
  if (!filter.id && !filter.dedup && !filter.key && !filter.job)
    throw Error(Reason::usage, "history needs --id, --dedup, --key or --job");
  if (filter.queue) context.database_of({*filter.queue});
  const std::int64_t most = arguments.integer("-n", 1, INT64_MAX - 1).value_or(100);
  std::vector<dbq::Connection*> databases;
  for (const std::string& home : context.databases().homes()) databases.push_back(&context.databases().at(home));
  Listing listing(context.json(), {{"ID", "id"},
                                   {"QUEUE", "queue"},
                                   {"KEY", "key"},
                                   {"DEDUP", "dedup"},
                                   {"JOB", "job"},
                                   {"SENDER", "sender"},
                                   {"PUT", "put_at"},
                                   {"AT", "at"},
                                   {"OUTCOME", "outcome"},
                                   {"ATTEMPT", "attempt"},
                                   {"ERROR", "error"},
                                   {"BODY", "body", true},
                                   {"REPLY", "reply", true}});
  bool any = false;
  const bool cut_short = dbq::list_history(databases, filter, most, [&](Json row, dbq::Bodies bodies) {
    any = true;
    listing.add(with_bodies(context, std::move(row), bodies));
  });
  const auto keeps = [&](dbq::Connection* each) { return dbq::keeps_history(*each, filter.queue); };
  if (!any && std::ranges::none_of(databases, keeps)) {
    throw Error(Reason::refused,
                filter.queue                        ? "queue " + *filter.queue + " keeps no history"
                : context.databases().is_confined() ? "none of this role's queues keeps a history"
                                                    : "no group keeps a history",
                "Give a group history: 400d in the definitions, and run tpmon apply. tpmon find needs none.");
  }
  if (!any && !context.json()) return fmt::print("There is no such message in the history.\n");
  listing.close();
  if (cut_short && !context.json()) fmt::print("These are the latest {}; -n shows more.\n", most);
}

void find_anywhere(Context& context) {
  const std::string& words = context.arguments.operands().front();
  const std::int64_t most = context.arguments.integer("-n", 1, 10'000).value_or(100);
  Listing listing(context.json(), {{"ID", "id"},
                                   {"QUEUE", "queue"},
                                   {"SEQ", "seq"},
                                   {"STATE", "state"},
                                   {"AT", "at"},
                                   {"KEY", "key"},
                                   {"DEDUP", "dedup"},
                                   {"JOB", "job", true},
                                   {"RECORD", "record", true},
                                   {"NOTE", "note", true},
                                   {"BODY", "body", true},
                                   {"REPLY", "reply", true}});
  std::map<std::string, std::int64_t> found_by_place;
  for (const std::string& home : context.databases().homes()) {
    dbq::find_messages(context.databases().at(home), words, std::nullopt, most, [&](Json row, dbq::Bodies bodies) {
      ++found_by_place[row["place"]];
      listing.add(with_bodies(context, std::move(row), bodies));
    });
  }
  if (found_by_place.empty() && !context.json()) {
    return fmt::print(
        "No message{} has that id, dedup id or key.\n"
        "One that has left a queue with no history is known only by its dedup id, during the dedup window.\n",
        context.databases().is_confined() ? " of this role's queues" : "");
  }
  listing.close();
  if (!context.json() && std::ranges::any_of(found_by_place, [&](const auto& each) { return each.second >= most; }))
    fmt::print("There may be more; -n shows more than {} from each place.\n", most);
}

}  // namespace

Commands history_commands() {
  return {{"find",
           "TEXT",
           "Find a message by its id, dedup id or key, wherever it is",
           {{"-n", "N", "at most N from each place; default 100"}},
           for_roles_with("browse", find_anywhere)},
          {"history",
           "",
           "Show what became of messages, in the groups that keep a history",
           {{"--id", "N", "the message with this id"},
            {"--dedup", "ID", "those with this dedup id"},
            {"--key", "K", "those with this key"},
            {"--job", "NAME", "those of this job"},
            queue_option,
            {"-n", "N", "the latest N entries; default 100"}},
           for_roles_with("browse", history)}};
}

}  // namespace tpmon::cli
