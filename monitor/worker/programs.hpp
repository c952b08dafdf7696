#pragma once

// Finds the code for a queue's service. SQL comes from the catalog. Modules and commands come only from this
// monitor's own definitions file: whoever can write to the database must not choose what this process loads.

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "dbq/catalog/queue_entries.hpp"
#include "services/runtime/process/service.hpp"

namespace tpmon::worker {

// The services of the groups that these definitions read, and those that are only called.
std::vector<const definitions::Service*> own_services(const definitions::Definitions& definitions);
std::vector<std::filesystem::path> modules_of(const definitions::Definitions& definitions,
                                              const definitions::Service& service);

// Throws Error(Reason::definitions) if a service of a queue in this database lacks its function or its role.
void check_functions(const definitions::Definitions& definitions, dbq::Connection& connection);

// Any thread may call it. Its calls throw Error(Reason::definitions).
class Programs {
 public:
  // Only processes need the databases' addresses, and the names of the monitor's homes.
  explicit Programs(definitions::Definitions definitions, dbq::Addresses addresses = {},
                    std::vector<std::string> homes = {})
      : definitions_(std::move(definitions)), addresses_(std::move(addresses)), homes_(std::move(homes)) {}

  // Those of services that run apart are loaded only for a check.
  void load_modules(bool for_a_check);
  // `server` is from Connection::environment().
  std::shared_ptr<const services::ProcessService> start_processes(const dbq::QueueEntry& queue, std::size_t home,
                                                                  const std::map<std::string, std::string>& server);
  std::shared_ptr<const services::Service> find(const dbq::QueueEntry& queue, dbq::Connection& connection);
  // Null unless the definitions give that service a module.
  const services::Callee* callee(const std::string& name);

 private:
  [[nodiscard]] const definitions::Service* named(const std::string& name) const;
  void read_again();

  std::mutex mutex_;
  definitions::Definitions definitions_;
  const dbq::Addresses addresses_;
  const std::vector<std::string> homes_;
  std::map<std::string, std::shared_ptr<const services::Callee>> callees_;
};

// The error, placed at the service's line in the definitions.
Error at_definition(const definitions::Definitions& definitions, const definitions::Service& service,
                    const Error& error);

}  // namespace tpmon::worker
