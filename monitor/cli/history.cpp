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
  const std::int64_t most = arguments.integer("-n", 1, 1'000'000).value_or(100);
  std::vector<Json> rows;
  bool kept = false;
  for (const std::string& home : context.databases().homes()) {
    dbq::Connection& connection = context.databases().at(home);
    for (Json& row : dbq::list_history(connection, filter, most + 1)) rows.push_back(std::move(row));
    kept = kept || dbq::keeps_history(connection);
  }
  if (rows.empty() && !kept)
    throw Error(Reason::refused, "no group keeps a history",
                "Give one history: 400d in the definitions, and run tpmon apply.");
  // Those that are still waiting come last.
  std::ranges::sort(rows, {}, [](const Json& row) {
    return std::pair(row["epoch"].is_null() ? HUGE_VAL : row["epoch"].get<double>(), row["id"].get<std::int64_t>());
  });
  const bool cut_short = std::ssize(rows) > most;
  if (cut_short) rows.erase(rows.begin(), rows.end() - most);
  for (Json& row : rows) row.erase("epoch");
  if (context.json()) return print_json(rows);
  if (rows.empty()) return fmt::print("There is no such message in the history.\n");
  print_table(rows, {{"ID", "id"},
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
  if (cut_short) fmt::print("These are the latest {}; -n shows more.\n", most);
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
