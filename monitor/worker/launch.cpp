#include "monitor/worker/launch.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "monitor/worker/programs.hpp"

namespace tpmon::worker {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> stated_environment(const definitions::Definitions& definitions) {
  std::map<std::string, std::string> variables;
  for (const definitions::Variable& each : definitions.environment) variables[each.name] = each.value;
  return variables;
}

std::string variable_of(const definitions::Definitions& definitions, const char* name) {
  const auto stated = stated_environment(definitions);
  const char* inherited = std::getenv(name);
  return stated.contains(name) ? stated.at(name) : inherited == nullptr ? "" : inherited;
}

fs::path directory_of(const definitions::Definitions& definitions) {
  return fs::absolute(definitions.resolve("."));
}

// Empty if there is none.
fs::path find_program(const definitions::Definitions& definitions, const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& folder :
       is_path ? std::vector<std::string>{""} : split(variable_of(definitions, "PATH"), ':')) {
    fs::path candidate = directory_of(definitions) / folder / name;
    if (access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate)) return candidate;
  }
  return {};
}

// The libraries that were installed with this program come after the user's own.
std::string with_library(const std::string& search_path, const char* language) {
  std::error_code unknown;
  const fs::path library =
      fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path() / "share/tpmon" / language;
  return (search_path.empty() ? "" : search_path + ":") + library.string();
}

}  // namespace

void check_command(const definitions::Definitions& definitions, const definitions::Service& service) {
  if (service.command.empty() || !find_program(definitions, service.command[0]).empty()) return;
  const bool has_space = service.command[0].find(' ') != std::string::npos;
  throw at_definition(
      definitions, service,
      Error(Reason::definitions, fmt::format("there is no program '{}' that may be run", service.command[0]),
            has_space
                ? "No shell reads a command. Write it as a list, such as [python3, fraud.py]."
                : "A name is looked for on PATH, and a path such as ./serve is relative to the definitions file."));
}

services::Launch command_launch(const definitions::Definitions& definitions, const definitions::Service& service,
                                const std::map<std::string, std::string>& server, int transactions) {
  check_command(definitions, service);
  auto environment = stated_environment(definitions);
  for (const auto& [name, value] : server) environment[name] = value;
  environment["PGAPPNAME"] = "tpmon " + definitions.name + " " + service.name;
  environment["PGCLIENTENCODING"] = "UTF8";
  environment["TPMON_TRANSACTIONS"] = std::to_string(transactions);
  environment["PYTHONPATH"] = with_library(variable_of(definitions, "PYTHONPATH"), "python");
  environment["NODE_PATH"] = with_library(variable_of(definitions, "NODE_PATH"), "node");
  // Or what it prints would reach the log late, and not at all before a crash.
  environment["PYTHONUNBUFFERED"] = "1";
  return {find_program(definitions, service.command[0]), service.command, directory_of(definitions), environment};
}

std::string try_command(const definitions::Definitions& definitions, const definitions::Service& service,
                        const std::map<std::string, std::string>& server) {
  if (service.command.empty()) return "";
  return services::ProcessPool({.service = service.name,
                                .launch = command_launch(definitions, service, server, 1),
                                .is_logged = false})
      .await_start();
}

services::Launch module_process_launch(const definitions::Definitions& definitions,
                                       const definitions::Service& service, const dbq::Addresses& addresses,
                                       const std::string& home) {
  Json modules = Json::array();
  for (const fs::path& path : modules_of(definitions, service)) modules.push_back(path.string());
  auto environment = stated_environment(definitions);
  environment[module_process_variable] = to_text({{"monitor", definitions.name},
                                                  {"definitions", definitions.file.string()},
                                                  {"service", service.name},
                                                  {"modules", modules},
                                                  {"entry", service.entry},
                                                  {"addresses", addresses},
                                                  {"home", home}});
  return {"/proc/self/exe", {module_process_name, service.name}, {}, environment};
}

}  // namespace tpmon::worker
