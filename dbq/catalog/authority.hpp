#pragma once

// Authority records and users. Changes run in the caller's transaction.

#include <optional>

#include "base/json.hpp"
#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

using Rights = std::vector<std::string>;

struct Entity {
  std::string name;
  bool is_group = false;
};

struct AuthorityRecord {
  std::string family;
  std::string profile;
  Entity entity;
  Rights rights;
};

// Adds the record's rights, and then takes away those removed.
void set_authority(Connection& connection, const AuthorityRecord& record, const Rights& removed);
// Returns whether it existed.
bool delete_authority(Connection& connection, const AuthorityRecord& record);

struct AuthorityFilter {
  std::optional<std::string> family;
  std::optional<std::string> profile;
  bool exact = true;  // Otherwise the generic profiles that match it count too.
  std::optional<Entity> entity;
  bool with_its_groups = false;
};
std::vector<AuthorityRecord> list_authorities(Connection& connection, const AuthorityFilter& filter = {});

bool may(Connection& connection, const Principal& who, const std::string& family, const std::string& name,
         const std::string& right);
// Those of the wanted rights that it has. A name that is no user's, but a role's, is taken as that role.
Rights rights_held(Connection& connection, const Entity& entity, const std::string& family, const std::string& name,
                   const Rights& wanted);
// The queues on which it has `dsp` or `browse`, by their own names or by their groups'. An administrator has them
// all.
QueueNames queues_open_to(Connection& connection, const Principal& who, const std::string& right);
// By the name of each queue, those of dsp, browse, chg, get and put that it has there. Only an administrator has
// any on a name that is no local queue's.
Json rights_on_queues(Connection& connection, const Principal& who, const std::vector<std::string>& queues);
bool is_administrator(Connection& connection, const Principal& who);
// The family and the name of the object on which opening this address needs authority.
std::pair<std::string, std::string> guard_of(Connection& connection, const std::string& address);
// The names and records that were compared. It is for the log, not for the client.
std::string explain_refusal(Connection& connection, const Principal& who, const std::string& family,
                            const std::string& name);

struct User {
  std::string name;
  std::string password;  // Its hash, or empty.
  std::vector<std::string> groups;
};
std::vector<User> list_users(Connection& connection, const std::optional<std::string>& name = std::nullopt);
void store_user(Connection& connection, const User& user);
void delete_user(Connection& connection, const std::string& name);

}  // namespace tpmon::dbq
