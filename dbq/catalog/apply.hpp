#pragma once

#include <string>
#include <vector>

#include "dbq/queue/databases.hpp"
#include "definitions/model.hpp"

namespace tpmon::dbq {

// Where the definitions keep their queues, given the queue manager's connection string.
Addresses addresses_of(const definitions::Definitions& definitions, const std::string& manager);

struct ApplyOptions {
  bool dry_run = false;
  bool for_a_start = false;  // It refuses to undo a newer deployment.
  // Sees each database as it is about to be committed, and may throw to leave them all as they were.
  std::function<void(const std::string& home)> check;
};

// Creates or migrates the schema, runs changed setup scripts and brings the catalog in line with the definitions,
// in one transaction for each database. Returns the changes, a line each.
std::vector<std::string> apply(Databases& databases, const definitions::Definitions& definitions,
                               const Actor& actor, const ApplyOptions& options = {});

// Those for which a running monitor of this name keeps processes.
std::vector<std::string> services_with_processes(Connection& connection, const std::string& monitor);
void replace_processes(Connection& connection, const std::string& monitor, const std::string& service);

}  // namespace tpmon::dbq
