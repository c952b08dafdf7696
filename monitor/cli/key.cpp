// tpmon key.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "dbq/queue/getter.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/cli/changes.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/cli/queue_rows.hpp"

namespace tpmon::cli {
namespace {

// Keys of each queue in the table that people read. --json and --all have no limit.
constexpr std::int64_t most_keys_listed = 100;

void list_keys(Context& context) {
  const bool whole = context.json() || context.arguments.has("--all");
  const dbq::KeyFilter filter{.target = context.optional_target(),
                              .most = whole ? std::nullopt : std::optional(most_keys_listed)};
  if (filter.target) context.database_of(*filter.target);
  const bool waiting = context.arguments.has("--waiting");
  std::vector<Column> columns{{"QUEUE", "queue"}, {"KEY", "key"}, {"MESSAGES", "messages"}, {"HEAD", "head_seq"}};
  if (waiting)
    columns.insert(columns.end(), {{"ROLLBACKS", "rollbacks"}, {"RUNS AT", "runs_at"}, {"CAUSE", "last_error"}});
  if (!waiting) columns.insert(columns.end(), {{"HELD FOR", "age"}, {"CAUSE", "cause"}});
  const bool shows_holds = !waiting && !context.json();
  Listing listing(context.json(), columns);
  std::int64_t count = 0;
  std::string remedy;
  for (const std::string& home : context.databases().homes()) {
    (waiting ? dbq::list_waiting_keys : dbq::list_held_keys)(context.databases().at(home), filter, [&](Json row) {
      if (shows_holds) row["age"] = age(row["age_s"]);
      if (++count == 1 && shows_holds) remedy = display(row["remedy"]);
      listing.add(row);
    });
  }
  if (count == 0 && !context.json())
    return fmt::print("{}\n", waiting ? "No key is waiting to run again." : "No key is held.");
  listing.close();
  if (shows_holds) fmt::print("\nRemedy{}: {}\n", count > 1 ? " for the first" : "", remedy);
  if (!whole && count >= most_keys_listed)
    fmt::print("This is up to {} keys of each queue; --all lists every one.\n", most_keys_listed);
}

admin::KeyChange change_of(const Context& context) {
  if (context.arguments.operands().empty()) throw Error(Reason::usage, "name the key, or give --failed or --all");
  return {context.target(), context.arguments.operands().front(), context.actor()};
}

void show_key(Context& context) {
  const admin::KeyChange chosen = change_of(context);
  const dbq::Target queue{admin::queue_of_key(context.databases(), chosen.target, chosen.key)};
  const Json held = admin::gather_held_keys(context.databases(), {queue, chosen.key});
  if (held.empty())
    throw Error(Reason::refused, fmt::format("key {} is not held on queue {}", chosen.key, queue.name),
                "tpmon key list --waiting shows the keys that wait to run again.");
  const bool raw = context.arguments.has("--raw");
  Json key = held.front();
  Json head;
  if (!key["head_seq"].is_null()) {
    dbq::show_message(context.database_of(queue), queue.name, key["head_seq"],
                      [&](const Json& fields, std::string_view body) {
                        raw ? print_bytes(body) : void(head = with_body(fields, body));
                      });
  } else if (raw) {
    throw Error(Reason::refused, fmt::format("key {} has no message on queue {}", chosen.key, queue.name));
  }
  if (raw) return;
  if (context.json()) {
    key["head"] = head;
    return print_json(key);
  }
  print_fields(key);
  if (head.is_null()) return;
  fmt::print("\nIts head:\n");
  print_fields(head);
}

template <class Change>
void change_key(Context& context, Change change) {
  print_changes(context, context.traced(trace::Verb::set, context.target().name, change));
}

void hold(Context& context) {
  // It is most likely an unset shell variable.
  if (change_of(context).key.empty()) throw Error(Reason::usage, "the key is empty");
  change_key(context, [&] { return admin::hold_key(context.databases(), change_of(context), true); });
}

admin::KeyChange change_of_head(const Context& context) {
  admin::KeyChange change = change_of(context);
  change.seq = context.arguments.integer("-n", 1);
  return change;
}

void release_held(Context& context) {
  const Arguments& arguments = context.arguments;
  arguments.allow_one_of({"--all", "--failed", "--body"});
  const bool many = arguments.has("--all") || arguments.has("--failed");
  if (many && !arguments.operands().empty()) throw Error(Reason::usage, "--all and --failed take no key");
  if (arguments.has("-n") && !arguments.has("--body")) throw Error(Reason::usage, "-n needs --body");
  const auto body = corrected_body(arguments);
  change_key(context, [&] {
    if (many)
      return admin::release_all_keys(context.databases(), context.target(), arguments.has("--failed"),
                                     context.actor());
    return body ? admin::correct_key(context.databases(), change_of_head(context), *body)
                : admin::release_key(context.databases(), change_of(context));
  });
}

void skip_head(Context& context) {
  change_key(context, [&] { return admin::skip_key(context.databases(), change_of_head(context)); });
}

}  // namespace

Commands key_commands() {
  const Option head_option{"-n", "SEQ", "refuse unless this message is the key's head"};
  return {{"key list",
           "",
           "List the keys that are held, with each one's cause, head, age and count",
           {queue_option,
            group_option,
            {"--waiting", "", "those that are waiting to run again instead"},
            {"--all", "", "all of them, and not 100 of each queue"}},
           for_roles_with("browse", list_keys)},
          {"key show",
           "KEY",
           "Show a held key and the message at its head",
           {queue_option, group_option, {"--raw", "", "only the head's body, byte for byte"}},
           show_key},
          {"key hold",
           "KEY",
           "Keep a key's messages from running, while the rest go on",
           {queue_option, group_option, why_option},
           hold},
          {"key release",
           "[KEY]",
           "Let a held or waiting key go on, in order",
           {queue_option,
            group_option,
            {"--body", "FILE", "first give its head this corrected body"},
            head_option,
            {"--failed", "", "every key that a service or its rollback limit has held"},
            {"--all", "", "every held key"},
            why_option},
           release_held},
          {"key skip",
           "KEY",
           "Make a dead letter of a held key's head, and let the key go on",
           {queue_option, group_option, head_option, why_option},
           skip_head}};
}

}  // namespace tpmon::cli
