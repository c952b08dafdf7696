#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "services/runtime/service.hpp"

namespace tpmon::services {

class Module : public Service, public Callee {};

// The entry from the first of the shared modules that has it. A module stays loaded for the life of the process.
// Throws Error(Reason::definitions).
std::shared_ptr<Module> module_service(const std::vector<std::filesystem::path>& modules, const std::string& entry);

}  // namespace tpmon::services
