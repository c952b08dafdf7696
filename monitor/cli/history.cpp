// tpmon history.

#include "dbq/queue/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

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
                                   {"ERROR", "error"}});
  bool any = false;
  const bool cut_short = dbq::list_history(databases, filter, most, [&](const Json& row) {
    any = true;
    listing.add(row);
  });
  if (!any && std::ranges::none_of(databases, [](dbq::Connection* each) { return dbq::keeps_history(*each); }))
    throw Error(Reason::refused, "no group keeps a history",
                "Give one history: 400d in the definitions, and run tpmon apply.");
  if (!any && !context.json()) return fmt::print("There is no such message in the history.\n");
  listing.close();
  if (cut_short && !context.json()) fmt::print("These are the latest {}; -n shows more.\n", most);
}

}  // namespace

Commands history_commands() {
  return {{"history",
           "",
           "Show what became of messages, in the groups that keep a history",
           {{"--id", "N", "the message with this id"},
            {"--dedup", "ID", "those with this dedup id"},
            {"--key", "K", "those with this key"},
            {"--job", "NAME", "those of this job"},
            queue_option,
            {"-n", "N", "the latest N entries; default 100"}},
           history}};
}

}  // namespace tpmon::cli
