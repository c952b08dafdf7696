// The users of channels.

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "dbq/authority.hpp"
#include "dbq/gateways.hpp"
#include "dbq/objects.hpp"
#include "definitions/load.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/security/password.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::cli {
namespace {

std::string read_password() {
  if (isatty(STDIN_FILENO) != 0) {
    const auto ask = [](const char* prompt) { return std::string(getpass(prompt)); };
    std::string typed = ask("Password: ");
    if (typed != ask("Again: ")) throw Error(Reason::refused, "the two passwords differ");
    return typed;
  }
  std::array<char, 2 * security::longest_password_bytes> block{};
  std::string_view text(block.data(), std::cin.read(block.data(), block.size()).gcount());
  if (text.starts_with(definitions::byte_order_mark)) text.remove_prefix(definitions::byte_order_mark.size());
  return std::string(text.substr(0, text.find_last_not_of("\r\n") + 1));
}

std::string new_hash() {
  const std::string password = read_password();
  if (password.empty()) throw Error(Reason::usage, "the password is empty", "Give it on standard input.");
  if (password.size() > security::longest_password_bytes ||
      password.find_first_of(std::string("\0\r\n", 3)) != std::string::npos)
    throw Error(Reason::usage, "a password is one line of up to 1024 bytes, with no NUL as UTF-16 has");
  return security::hash_password(password);
}

std::string checked(const std::string& name) {
  if (security::is_user_name(name) && dbq::is_utf8(name)) return name;
  throw Error(Reason::usage, fmt::format("'{}' is not a name: that is 1 to 64 bytes, with no comma or '*'", name));
}

std::vector<std::string> groups_of(const Context& context) {
  std::vector<std::string> groups = context.arguments.texts("--group");
  for (const std::string& group : groups) checked(group);
  return groups;
}

// `change` returns false to remove the user.
void change_user(Context& context, bool exists, const std::string& done,
                 const std::function<bool(dbq::User&)>& change) {
  const std::string name = checked(context.arguments.operands()[0]);
  dbq::Connection& database = context.queue_manager(std::nullopt);
  dbq::Transaction transaction(database);
  dbq::begin_change(database);
  const std::vector<dbq::User> found = dbq::list_users(database, name);
  if (found.empty() == exists) {
    throw Error(
        Reason::refused, fmt::format("user {} {}", name, exists ? "does not exist" : "already exists"),
        exists ? "tpmon user list shows the users." : "Change it with tpmon user passwd or tpmon user groups.");
  }
  dbq::User user = exists ? found[0] : dbq::User{name};
  if (change(user)) {
    dbq::store_user(database, user);
  } else {
    dbq::delete_user(database, name);
  }
  dbq::record_change(database, context.actor(), "",
                     fmt::format("user {} {}; groups: {}", name, done, fmt::join(user.groups, ", ")));
  transaction.commit();
  dbq::call_roll(database);
  if (context.json()) return print_json({{"user", name}, {"result", done}});
  fmt::print("User {} {}.\n", name, done);
}

void add(Context& context) {
  const auto groups = groups_of(context);
  const std::string hash = context.arguments.has("--no-password") ? "" : new_hash();
  change_user(context, false, "added", [&](dbq::User& user) {
    user = {user.name, hash, groups};
    return true;
  });
}

void passwd(Context& context) {
  const std::string hash = new_hash();
  change_user(context, true, "has a new password", [&](dbq::User& user) {
    user.password = hash;
    return true;
  });
}

void regroup(Context& context) {
  change_user(context, true, "has new groups", [&](dbq::User& user) {
    user.groups = groups_of(context);
    return true;
  });
}

void remove(Context& context) {
  change_user(context, true, "removed", [](dbq::User& /*user*/) { return false; });
}

void list(Context& context) {
  dbq::Json rows = dbq::Json::array();
  for (const dbq::User& user : dbq::list_users(context.queue_manager(std::nullopt))) {
    rows.push_back({{"user", user.name}, {"groups", user.groups}, {"has_password", !user.password.empty()}});
    if (context.json()) continue;
    rows.back()["groups"] = fmt::to_string(fmt::join(user.groups, ", "));
    rows.back()["has_password"] = user.password.empty() ? "no" : "yes";
  }
  if (context.json()) return print_json(rows);
  print_table(rows, {{"USER", "user"}, {"PASSWORD", "has_password"}, {"GROUPS", "groups"}});
}

}  // namespace

Commands user_commands() {
  const definitions::Option group{"--group", "G", "a group that it is in; may be repeated. Group mqm administers",
                                  true};
  return {
      {"user add",
       "NAME",
       "Add a channel user, with the password on standard input",
       {group, {"--no-password", "", "for a name that only MCAUSER or a certificate gives"}, why_option},
       add},
      {"user passwd", "NAME", "Change a user's password to the one on standard input", {why_option}, passwd},
      {"user groups", "NAME", "Replace a user's groups", {group, why_option}, regroup},
      {"user remove",
       "NAME",
       "Remove a user, and end the connections that used its password",
       {why_option},
       remove},
      {"user list", "", "List the users and their groups", {}, list},
  };
}

}  // namespace tpmon::cli
