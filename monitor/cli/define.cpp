// check and apply.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dbq/catalog/apply.hpp"
#include "dbq/membership/monitors.hpp"
#include "definitions/forms.hpp"
#include "definitions/ini/qm_ini.hpp"
#include "definitions/load.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/supervisor/module_check.hpp"
#include "monitor/worker/launch.hpp"
#include "monitor/worker/programs.hpp"

namespace tpmon::cli {
namespace {

namespace fs = std::filesystem;

// The files that the definitions name may yet be built, so their absence is only a warning.
void warn_of_missing_files(const definitions::Definitions& all, definitions::Diagnostics& diagnostics) {
  for (const definitions::Service* service : worker::own_services(all)) {
    for (const auto& module : worker::modules_of(all, *service)) {
      if (!fs::exists(module)) diagnostics.warning(service->line, "module " + module.string() + " does not exist");
    }
  }
  for (const std::string& script : all.setup) {
    if (!fs::exists(all.resolve(script))) diagnostics.warning(0, "setup script " + script + " does not exist");
  }
}

void check(Context& context) {
  context.arguments.allow_one_of({"--print", "--json"});
  const auto form = context.arguments.choice("--print", {"yaml", "def"});
  const std::string file = context.definitions_file();
  definitions::Diagnostics diagnostics(file);
  definitions::Definitions all = definitions::load(file, diagnostics);
  const definitions::Diagnostics of_ini = definitions::add_qm_ini(all);
  definitions::Diagnostics of_trace(all.resolve(definitions::mqat_ini));
  definitions::load_trace_rules(all.resolve(definitions::mqat_ini), of_trace);
  if (diagnostics.errors() == 0) warn_of_missing_files(all, diagnostics);

  Json report{{"ok", diagnostics.errors() + of_ini.errors() + of_trace.errors() == 0},
              {"errors", Json::array()},
              {"warnings", Json::array()}};
  const auto add = [&](const definitions::Diagnostics& found, const std::string& in) {
    for (const auto& each : found.all())
      report[each.is_error ? "errors" : "warnings"].push_back(
          {{"file", in}, {"line", each.line}, {"message", each.message}});
  };
  add(diagnostics, file);
  add(of_ini, all.resolve("qm.ini"));
  add(of_trace, all.resolve(definitions::mqat_ini));
  if (context.json()) print_json(report);
  report_diagnostics(diagnostics, !context.json());
  report_diagnostics(of_ini, !context.json());
  report_diagnostics(of_trace, !context.json());
  if (form) return print_bytes(form == "yaml" ? definitions::print_yaml(all) : definitions::print_text(all));
  if (context.json()) return;
  fmt::print("{} is sound: {}, {}, {}\n", file, counted(std::ssize(all.groups), "group"),
             counted(std::ssize(all.queues), "queue"), counted(std::ssize(all.services), "service"));
}

// Only a warning, since the function may be created next.
void warn_of_missing_functions(dbq::Databases& databases, const definitions::Definitions& all) {
  for (const std::string& home : databases.homes()) {
    try {
      worker::check_functions(all, databases.at(home));
    } catch (const Error& error) {
      if (error.reason() != Reason::definitions) throw;
      print_warning(error.what(), error.hint() + " Until then its queues are blocked.");
    }
  }
}

void warn_of_what_needs_a_start(dbq::Connection& database, const definitions::Definitions& all,
                                const std::vector<std::string>& changes) {
  const bool service_changed = std::ranges::any_of(changes, [](const std::string& change) {
    return change.starts_with("service ") && change.ends_with(": changed");
  });
  for (const Json& monitor : dbq::list_monitors(database)) {
    if (monitor["name"] != all.name) continue;
    const std::string instance = "instance " + display(monitor["instance"]);
    if (monitor["threads"] != all.service_threads())
      print_warning(instance + " keeps " + counted(monitor["threads"], "thread") + " until it is started again");
    if (service_changed && !monitor["modules"].empty())
      print_warning(instance + " takes the new settings, but a new module or entry only when it is started again");
  }
}

// Nothing can tell which files a program reads, so each apply counts as a new version. A program is tried only
// after the setup scripts, whose tables it may need. Returns why some cannot start.
std::string replace_processes(dbq::Databases& databases, const definitions::Definitions& all,
                              std::vector<std::string>& changes) {
  std::string troubles;
  for (const std::string& home : databases.homes()) {
    dbq::Connection& connection = databases.at(home);
    for (const std::string& name : dbq::services_with_processes(connection, all.name)) {
      const auto service = std::ranges::find(all.services, name, &definitions::Service::name);
      const std::string trouble =
          service == all.services.end() ? "" : worker::try_command(all, *service, connection.environment());
      if (trouble.empty()) {
        dbq::replace_processes(connection, all.name, name);
        changes.push_back("service " + name + ": its processes are replaced");
      } else {
        troubles += fmt::format("{}service {} cannot start: {}", troubles.empty() ? "" : "; ", name, trouble);
      }
    }
  }
  return troubles;
}

void apply(Context& context) {
  const bool dry_run = context.arguments.has("--dry-run");
  const auto& all = context.definitions(true);
  supervisor::check_modules(all);
  dbq::Databases databases(context.addresses());
  auto changes = dbq::apply(databases, all, context.actor(), {.dry_run = dry_run});
  if (!dry_run) {
    warn_of_missing_functions(databases, all);
    warn_of_what_needs_a_start(databases.manager(), all, changes);
  }
  const std::string troubles = dry_run ? "" : replace_processes(databases, all, changes);
  if (context.json()) {
    print_json({{"dry_run", dry_run}, {"changes", changes}});
  } else {
    for (const std::string& change : changes) print_bytes(display(change) + "\n");
    if (changes.empty()) fmt::print("The catalog already matches the definitions.\n");
    if (dry_run && !changes.empty()) fmt::print("This was a dry run: nothing was changed.\n");
  }
  if (troubles.empty()) return;
  throw Error(Reason::refused, troubles,
              "The rest is applied. Unless that service's settings have changed, its old processes go on. Mend it, "
              "and apply again.");
}

}  // namespace

Commands definition_commands() {
  return {
      {"check",
       "",
       "Validate the definitions, with no database",
       {{"--print", "yaml|def", "print them in that form"}},
       check},
      {"apply",
       "",
       "Create or migrate the schema, and bring the catalog in line with the definitions",
       {{"--dry-run", "", "only show what would change"}, why_option},
       apply},
  };
}

}  // namespace tpmon::cli
