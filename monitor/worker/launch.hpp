#pragma once

// How a service's processes are started.

#include "dbq/queue/databases.hpp"
#include "definitions/model.hpp"
#include "services/runtime/process/child.hpp"

namespace tpmon::worker {

// Throws Error(Reason::definitions) if the service has a command whose program is not to be found.
void check_command(const definitions::Definitions& definitions, const definitions::Service& service);

// `server` is from Connection::environment().
services::Launch command_launch(const definitions::Definitions& definitions, const definitions::Service& service,
                                const std::map<std::string, std::string>& server, int transactions);

// Starts one process of the service's command, if it has one, and ends it again. Returns why it did not become
// ready.
std::string try_command(const definitions::Definitions& definitions, const definitions::Service& service,
                        const std::map<std::string, std::string>& server);

// This program again, under the name below. The variable has what run_module_process() needs, as JSON.
services::Launch module_process_launch(const definitions::Definitions& definitions,
                                       const definitions::Service& service, const dbq::Addresses& addresses,
                                       const std::string& home);
constexpr const char* module_process_name = "tpmon-module";
constexpr const char* module_process_variable = "TPMON_MODULE";

}  // namespace tpmon::worker
