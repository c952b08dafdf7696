#pragma once

// A server, a database and a directory: one end of a channel, or of forwarding.

#include <map>

#include "rig.hpp"

namespace torture {

// The database has the table `effect (n, body)`, and the trigger function `gate(N)`. A commit that fires it waits
// while that gate is shut.
struct Host {
  explicit Host(std::filesystem::path its_directory);

  // Again until the server takes it.
  std::string ask(const std::string& sql) const;  // NOLINT(modernize-use-nodiscard): often run for its effect.
  // Throws unless the command succeeds.
  void run(const std::string& command) const;
  [[nodiscard]] std::unique_ptr<Process> start_monitor() const;
  void crash() const;
  // Returns once a commit is waiting at the gate, which opens when the session ends.
  [[nodiscard]] std::unique_ptr<Session> shut_gate(int gate) const;
  void back_up() const;
  void restore() const;

  // A body is a writer's name and a number. Each writer's must have been served as 1, 2, 3 and so on to its last.
  [[nodiscard]] bool has_served(const std::string& part, const std::map<std::string, int>& written) const;

  const std::filesystem::path directory;
  Server server;
  const std::string database = server.new_database();
};

}  // namespace torture
