// eedbqls, drain and audit: the commands that watch queues.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dbq/catalog/backlog.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/admin/queue_watch.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/queue_rows.hpp"
#include "monitor/cli/waiting.hpp"

namespace tpmon::cli {
namespace {

void print_remedy(const Json& row) {
  const std::string queue = display(row["queue"]);
  if (!row["remedy"].is_null()) {
    fmt::print("\n{} is not moving.\n", queue);
    if (!row["head_seq"].is_null()) {
      fmt::print("  head        seq {}, id {}, {}{}\n", display(row["head_seq"]), display(row["head_id"]),
                 counted(row["rollbacks"], "rollback"),
                 row["forward_to"].is_null() && row["ordering"] != "key"
                     ? "; see it with: tpmon browse -q " + queue + " -n 1"
                     : "");
    }
    if (!row["last_error"].is_null()) fmt::print("  last error  {}\n", display(row["last_error"]));
    fmt::print("  remedy      {}\n", display(row["remedy"]));
  }
  if (row["held_keys"] > 0) fmt::print("\n{} has {} held.\n", queue, counted(row["held_keys"], "key"));
  for (const std::string& line : held_key_lines(row)) fmt::print("  {}\n", line);
  if (!row["waiting"].empty())
    fmt::print("\n{0} has keys that wait to run again; tpmon key list -q {0} --waiting lists them all.\n", queue);
  for (const std::string& line : waiting_key_lines(row)) fmt::print("  {}\n", line);
  if (!row["capacity"].is_null() && row["depth"] >= row["capacity"] && row["held_keys"] > 0)
    fmt::print("\n{} is full, so it refuses puts for every key. The messages of held keys count.\n", queue);
  if (!row["inhibit_reason"].is_null()) {
    fmt::print("\n{} refuses puts: {}\n  remedy      eedbqinhibit -q {} -s off\n", queue,
               display(row["inhibit_reason"]), queue);
  }
}

void list_queues(Context& context) {
  const dbq::QueueFilter filter{context.optional_target(), context.arguments.text("-g")};
  if (filter.target) context.database_of(*filter.target);
  if (filter.reader) context.check_reader(*filter.reader);
  if (!context.databases().is_confined()) {
    for (const std::string& home : context.databases().homes())
      dbq::take_overdue_censuses(context.databases().at(home), filter.target);
  }
  Json rows = admin::gather_queues(context.databases(), filter);
  constexpr int most_keys_shown = 10;
  admin::add_held_keys(context.databases(), rows, most_keys_shown);
  admin::add_waiting_keys(context.databases(), rows, most_keys_shown);
  if (context.json()) return print_json(rows);

  for (Json& row : rows) {
    const std::string cause = cause_of(row);
    row["note"] = row["forward_to"].is_null()
                      ? cause
                      : "on the way to " + display(row["forward_to"]) + (cause.empty() ? "" : "; " + cause);
    if (row["delayed"] > 0) {
      row["note"] = fmt::format("{}{} delayed, the next due at {}",
                                row["note"].get<std::string>().empty() ? "" : display(row["note"]) + "; ",
                                display(row["delayed"]), display_time(row["next_due_at"]));
    }
    row["oldest"] = age(row["oldest_age_s"]);
    if (!row["reader_address"].is_null())
      row["reader"] = display(row["reader"]) + "@" + display(row["reader_address"]);
  }
  print_table(rows, {{"QUEUE", "queue"},
                     {"GROUP", "group"},
                     {"DEPTH", "depth"},
                     {"CAPACITY", "capacity"},
                     {"OLDEST", "oldest"},
                     {"READING", "reading"},
                     {"WRITING", "writing"},
                     {"READER", "reader"},
                     {"INSTANCE", "instance"},
                     {"SERVICE", "service"},
                     {"NOTE", "note"}});
  std::ranges::for_each(rows, print_remedy);
}

void drain(Context& context) {
  const dbq::Target target = context.target();
  const auto patience = context.arguments.duration("--wait");
  context.database_of(target);
  std::vector<dbq::OpenWriters> writers;
  for (const std::string& home : context.databases().homes())
    writers.emplace_back(context.databases().at(home), target);

  std::string obstacle;
  const auto drained = [&] {
    // Writers first: once they have ended, their messages can be seen.
    obstacle.clear();
    for (const std::string& home : context.databases().homes()) {
      if (dbq::has_overdue(context.databases().at(home), target)) obstacle = "it has delayed messages that are due";
    }
    for (dbq::OpenWriters& open : writers) {
      if (const auto count = open.remaining()) obstacle = "it has " + counted(count, "open transaction");
    }
    for (const Json& row : admin::gather_queues(context.databases(), {target})) {
      if (row["depth"] == 0) continue;
      const std::string cause = cause_of(row);
      obstacle = fmt::format("{} holds {}{}", display(row["queue"]), counted(row["depth"], "message"),
                             cause.empty() ? "" : " (" + cause + ")");
    }
    return obstacle.empty();
  };
  // With several databases, a message in passing can slip between two looks, but not between two rounds of them.
  if (!wait_until(patience, [&] { return drained() && (writers.size() == 1 || drained()); })) {
    throw Error(Reason::not_yet, target.name + " has not drained: " + obstacle);
  }
  if (context.json()) return print_json({{"drained", target.name}});
  fmt::print("{} is empty.\n", target.name);
}

void audit(Context& context) {
  Listing listing(
      context.json(),
      {{"AT", "at"}, {"WHO", "who"}, {"ROLE", "role"}, {"QUEUE", "queue"}, {"ACTION", "action"}, {"WHY", "why"}});
  const std::int64_t most = context.arguments.integer("-n", 1).value_or(100);
  for (const std::string& home : context.databases().homes())
    dbq::list_audit(context.databases().at(home), {context.arguments.text("-q")}, most,
                    [&](const Json& row) { listing.add(row); });
  listing.close();
}

}  // namespace

Commands listing_commands() {
  return {
      {"drain",
       "",
       "Wait for open writers and for the queue to empty",
       {queue_option, group_option, {"--wait", "SECONDS", "give up after this long, with status 75"}},
       drain},
      {"audit",
       "",
       "Show who changed what, when and why",
       {queue_option, {"-n", "N", "the newest N entries; default 100"}},
       audit},
      {"eedbqls",
       "",
       "List the queues, and why any is not moving",
       {queue_option, group_option, reader_option},
       for_roles_with("dsp", list_queues)},
  };
}

}  // namespace tpmon::cli
