#include "monitor/worker/programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "dbq/catalog/service_function.hpp"
#include "definitions/load.hpp"
#include "monitor/worker/launch.hpp"
#include "services/runtime/built_in.hpp"
#include "services/runtime/module.hpp"

namespace tpmon::worker {

std::vector<const definitions::Service*> own_services(const definitions::Definitions& definitions) {
  std::set<std::string> read_here;
  for (const auto& group : definitions.groups) {
    if (group.read_here(definitions.name)) read_here.insert(group.service_group);
  }
  std::vector<const definitions::Service*> services;
  for (const auto& service : definitions.services) {
    if (service.is_only_called() || read_here.contains(service.service_group)) services.push_back(&service);
  }
  return services;
}

std::vector<std::filesystem::path> modules_of(const definitions::Definitions& definitions,
                                              const definitions::Service& service) {
  if (service.entry.empty()) return {};
  if (!service.module.empty()) return {definitions.resolve(service.module)};
  std::vector<std::filesystem::path> paths;
  paths.reserve(definitions.modules.size());
  for (const std::string& module : definitions.modules) paths.push_back(definitions.resolve(module));
  return paths;
}

Error at_definition(const definitions::Definitions& definitions, const definitions::Service& service,
                    const Error& error) {
  return {error.reason(),
          fmt::format("{}:{}: service {}: {}", definitions.file.string(), service.line, service.name, error.what()),
          error.hint()};
}

void check_functions(const definitions::Definitions& definitions, dbq::Connection& connection) {
  std::set<std::string> wanted;
  std::set<std::string> roles;
  for (const dbq::QueueEntry& queue : dbq::queues_since(connection, definitions.name, 0)) {
    wanted.insert(queue.service.sql);
    roles.insert(queue.service.role);
  }
  // Nothing tells in which of several databases it will be called.
  const bool has_one_database = std::ranges::none_of(
      definitions.queues, [&](const auto& queue) { return definitions.home_of(queue) != nullptr; });
  for (const definitions::Service* service : own_services(definitions)) {
    if (service->is_only_called() && has_one_database) wanted.insert(service->sql);
    try {
      if (!service->sql.empty() && wanted.erase(service->sql) > 0) dbq::find_function(connection, service->sql);
      if (!service->role.empty() && roles.erase(service->role) > 0) dbq::check_role(connection, service->role);
    } catch (const Error& error) {
      throw at_definition(definitions, *service, error);
    }
  }
}

void Programs::load_modules(bool for_a_check) {
  const std::lock_guard lock(mutex_);
  for (const auto* service : own_services(definitions_)) {
    try {
      if (!service->entry.empty() && (for_a_check || !service->runs_apart()))
        services::module_service(modules_of(definitions_, *service), service->entry);
    } catch (const Error& error) {
      throw at_definition(definitions_, *service, error);
    }
  }
}

const definitions::Service* Programs::named(const std::string& name) const {
  const auto found = std::ranges::find(definitions_.services, name, &definitions::Service::name);
  return found == definitions_.services.end() ? nullptr : &*found;
}

// A service that tpmon apply has just added is most likely in the same file.
void Programs::read_again() {
  definitions::Diagnostics diagnostics(definitions_.file);
  auto newer = definitions::load(definitions_.file, diagnostics);
  if (diagnostics.errors() == 0 && newer.name == definitions_.name) definitions_ = std::move(newer);
}

const services::Callee* Programs::callee(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto known = callees_.find(name); known != callees_.end()) return known->second.get();
  if (named(name) == nullptr) read_again();
  const definitions::Service* service = named(name);
  if (service != nullptr && !service->command.empty())
    throw Error(Reason::definitions,
                fmt::format("service {} has a command, so it cannot run in another's transaction", name));
  if (service == nullptr || service->entry.empty()) return nullptr;
  return callees_.emplace(name, services::module_service(modules_of(definitions_, *service), service->entry))
      .first->second.get();
}

std::shared_ptr<const services::ProcessService> Programs::start_processes(
    const dbq::QueueEntry& queue, std::size_t home, const std::map<std::string, std::string>& server) {
  const std::lock_guard lock(mutex_);
  read_again();
  const definitions::Service* service = named(queue.service.name);
  if (service == nullptr || (service->command.empty() && service->entry.empty())) {
    throw Error(Reason::definitions, fmt::format("{} gives no command or module for service {}",
                                                 definitions_.file.string(), queue.service.name));
  }
  const bool is_module = service->command.empty();
  const int processes = queue.service.processes.value_or(1);
  const int most_each = is_module ? 1 : (queue.service.most_transactions().value_or(1) + processes - 1) / processes;
  services::Launch launch = is_module ? module_process_launch(definitions_, *service, addresses_, homes_.at(home))
                                      : command_launch(definitions_, *service, server, most_each);
  return std::make_shared<services::ProcessService>(
      services::ProcessPool::Settings{service->name, std::move(launch), processes, most_each}, is_module);
}

std::shared_ptr<const services::Service> Programs::find(const dbq::QueueEntry& queue, dbq::Connection& connection) {
  if (!queue.service.sql.empty()) return services::sql_service(connection, queue.service.sql);

  const std::lock_guard lock(mutex_);
  const definitions::Service* service = named(queue.service.name);
  if (service == nullptr || service->entry.empty()) read_again();
  service = named(queue.service.name);
  if (service == nullptr || service->entry.empty()) {
    throw Error(Reason::definitions,
                fmt::format("{} gives no module for service {}", definitions_.file.string(), queue.service.name));
  }
  return services::module_service(modules_of(definitions_, *service), service->entry);
}

}  // namespace tpmon::worker
