#pragma once

// Finds the code for a queue's service. SQL comes from the catalog. Modules come only from this monitor's own
// definitions file: whoever can write to the database must not choose what this process loads.

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "dbq/catalog/queue_entries.hpp"
#include "services/runtime/service.hpp"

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
  explicit Programs(definitions::Definitions definitions) : definitions_(std::move(definitions)) {}

  void load_modules();
  std::shared_ptr<const services::Service> find(const dbq::QueueEntry& queue, dbq::Connection& connection);
  // Null unless the definitions give that service a module.
  const services::Callee* callee(const std::string& name);

 private:
  [[nodiscard]] const definitions::Service* named(const std::string& name) const;
  void read_again();

  std::mutex mutex_;
  definitions::Definitions definitions_;
  std::map<std::string, std::shared_ptr<const services::Callee>> callees_;
};

// The error, placed at the service's line in the definitions.
Error at_definition(const definitions::Definitions& definitions, const definitions::Service& service,
                    const Error& error);

}  // namespace tpmon::worker
