#include "monitor/admin/users.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "dbq/mq/gateways.hpp"
#include "dbq/mq/objects.hpp"
#include "monitor/security/password.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::admin {

void check_user_name(const std::string& name) {
  if (security::is_user_name(name) && is_utf8(name)) return;
  throw Error(Reason::usage, fmt::format("'{}' is not a name: that is 1 to 64 bytes, with no comma or '*'", name));
}

std::string hash_new_password(const std::string& password) {
  if (password.empty()) throw Error(Reason::usage, "the password is empty", "Give it on standard input.");
  if (password.size() > security::longest_password_bytes ||
      password.find_first_of(std::string("\0\r\n", 3)) != std::string::npos)
    throw Error(Reason::usage, "a password is one line of up to 1024 bytes, with no NUL as UTF-16 has");
  return security::hash_password(password);
}

void change_user(dbq::Connection& database, const dbq::Actor& actor, const std::string& name, bool exists,
                 const std::string& done, const UserChange& change) {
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
  dbq::record_change(database, actor, "",
                     fmt::format("user {} {}; groups: {}", name, done, fmt::join(user.groups, ", ")));
  transaction.commit();
  dbq::call_roll(database);
}

}  // namespace tpmon::admin
