#pragma once

// A queue manager's database and those of its resource managers. Most systems have only the first.

#include <map>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// What other databases call the queue manager's. No resource manager can have this name.
constexpr const char* manager_home = "(queue manager)";

// Connection strings by the name of their home: manager_home, or a resource manager's.
using Addresses = std::map<std::string, std::string>;

// Connections are opened on first use.
class Databases {
 public:
  using Opener = std::function<Connection(const std::string& home, const std::string& address)>;

  explicit Databases(Addresses addresses, Opener open = {})
      : addresses_(std::move(addresses)), open_(std::move(open)) {}

  Connection& at(const std::string& home);
  Connection& manager() { return at(manager_home); }
  // After its connection was lost. The next use makes another.
  void forget(const std::string& home) { connections_.erase(home); }
  // The same databases, by connections of its own.
  [[nodiscard]] Databases another() const { return Databases(addresses_, open_); }
  [[nodiscard]] const std::string& address(const std::string& home) const;

  // The homes that hold queues, the queue manager's first.
  std::vector<std::string> homes();
  // Where a target's messages are kept. A group that spans databases is reached through the queue manager's.
  std::string home_of(const Target& target);

  // For a role that is not the administrator. It has only the database that it named, and home_of() refuses a
  // target on which it lacks this authority.
  void confine_to(const std::string& authority) { confined_to_ = authority; }
  // For such a role, the other homes of the target or of all its queues. It throws if the role lacks the authority.
  std::vector<std::string> homes_out_of_reach(const std::optional<Target>& target);
  [[nodiscard]] bool is_confined() const { return !confined_to_.empty(); }

 private:
  void learn_addresses();

  Addresses addresses_;
  Opener open_;
  std::string confined_to_;
  std::map<std::string, Connection> connections_;
};

}  // namespace tpmon::dbq
