// The users of channels and of the console.

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/mq/gateways.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/admin/users.hpp"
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
  text = without_byte_order_mark(text);
  return std::string(text.substr(0, text.find_last_not_of("\r\n") + 1));
}

std::vector<std::string> groups_of(const Context& context) {
  std::vector<std::string> groups = context.arguments.texts("--group");
  for (const std::string& group : groups) admin::check_user_name(group);
  return groups;
}

void change_user(Context& context, bool exists, const std::string& done, const admin::UserChange& change) {
  const std::string& name = context.arguments.operands()[0];
  admin::check_user_name(name);
  admin::change_user(context.queue_manager(std::nullopt), context.actor(), name, exists, done, change);
  if (context.json()) return print_json({{"user", name}, {"result", done}});
  fmt::print("User {} {}.\n", name, done);
}

void add(Context& context) {
  const auto groups = groups_of(context);
  const std::string hash = context.arguments.has("--no-password") ? "" : admin::hash_new_password(read_password());
  change_user(context, false, "added", [&](dbq::User& user) {
    user = {user.name, hash, groups};
    return true;
  });
}

void passwd(Context& context) {
  const std::string hash = admin::hash_new_password(read_password());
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

void list_users(Context& context) {
  Json rows = Json::array();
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
  const Option group{"--group", "G", "a group that it is in; may be repeated. Group mqm administers", true};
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
      {"user list", "", "List the users and their groups", {}, list_users},
  };
}

}  // namespace tpmon::cli
