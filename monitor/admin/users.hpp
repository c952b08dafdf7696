#pragma once

// Changes to the users of channels and of the console.

#include <functional>

#include "dbq/catalog/authority.hpp"

namespace tpmon::admin {

// These two throw Error(Reason::usage) for what cannot be one. A group's name has the same rule.
void check_user_name(const std::string& name);
std::string hash_new_password(const std::string& password);

// Returns false to remove the user.
using UserChange = std::function<bool(dbq::User&)>;

// Refuses unless `exists` says rightly whether the user does. Returns once the monitors have heard.
void change_user(dbq::Connection& database, const dbq::Actor& actor, const std::string& name, bool exists,
                 const std::string& done, const UserChange& change);

}  // namespace tpmon::admin
