#pragma once

// The definitions' files as one deployment: whether a newer one is in force, and its setup scripts.

#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "definitions/model.hpp"

namespace tpmon::dbq {

// Each call runs in the caller's transaction, in the queue manager's database.
class Deployment {
 public:
  // `catalog` is what the definitions ask of that database. It reads the scripts.
  Deployment(const definitions::Definitions& definitions, const std::string& catalog);

  // Throws Error(Reason::refused) if applying these files would undo newer ones.
  void check_not_superseded(Connection& connection) const;
  void record(Connection& connection) const;
  // Runs the scripts that have changed, and those that make a service's function that has gone. Returns their
  // names.
  std::vector<std::string> run_scripts(Connection& connection, bool dry_run) const;

 private:
  struct Script {
    std::string name;
    std::string sql;
  };

  [[nodiscard]] Params identity(Connection& connection) const;
  [[nodiscard]] std::vector<std::string> missing_functions(Connection& connection) const;
  bool restores_function(Connection& connection, const Script& script, const std::vector<std::string>& missing,
                         bool dry_run) const;
  void run(Connection& connection, const Script& script) const;

  const definitions::Definitions& definitions_;
  std::vector<Script> scripts_;
  std::string digest_;
  std::int64_t written_at_s_ = 0;
};

}  // namespace tpmon::dbq
