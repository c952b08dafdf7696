// tpmon move.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/catalog/status.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

// Only the retired queue's home could take them, and it no longer does.
void refuse_messages_on_their_way(dbq::Databases& databases, const dbq::Target& from) {
  for (const std::string& home : databases.homes()) {
    for (const Json& row : dbq::list_queues(databases.at(home), {from})) {
      if (row["forward_to"].is_null() || (row["depth"] == 0 && row["delayed"] == 0)) continue;
      throw Error(Reason::refused,
                  fmt::format("queue {} has messages in the database of {} that are on their way to {}",
                              display(row["queue"]), home, display(row["forward_to"])),
                  "Nothing was moved. Define the queue again, and let them arrive before you retire it.");
    }
  }
}

void move_retired(Context& context) {
  const Arguments& arguments = context.arguments;
  arguments.allow_one_of({"--to", "--to-group"});
  const dbq::Target from = context.target();
  const bool to_group = arguments.has("--to-group");
  const dbq::Target to{arguments.required(to_group ? "--to-group" : "--to"), to_group};
  refuse_messages_on_their_way(context.databases(), from);
  const Json counts =
      dbq::move_messages(context.database_of(to), from, to, arguments.has("--behind"), context.actor());
  if (context.json()) return print_json(counts);
  for (const Json& each : counts) {
    fmt::print("Moved {}, {} delayed and {} from {} to {}.\n", counted(each["messages"], "message"),
               display(each["delayed"]), counted(each["dead_letters"], "dead letter"), display(each["queue"]),
               to.name);
  }
}

}  // namespace

Commands move_commands() {
  return {{"move",
           "",
           "Take a retired queue's messages to another queue, in order",
           {{"-q", "QUEUE", "the retired queue"},
            {"-d", "GROUP", "in place of -q, each retired queue of this group"},
            {"--to", "QUEUE", "the queue that takes them"},
            {"--to-group", "GROUP", "in place of --to, the group; each key goes to its own queue"},
            {"--behind", "", "go on even if a key has later messages waiting there"},
            why_option},
           move_retired}};
}

}  // namespace tpmon::cli
