#include "monitor/cli/context.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"
#include "base/standard_error.hpp"
#include "base/text.hpp"
#include "dbq/catalog/apply.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/queue/stored_format.hpp"
#include "definitions/ini/qm_ini.hpp"
#include "definitions/load.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/supervisor/registration.hpp"

namespace tpmon::cli {

void report_diagnostics(const definitions::Diagnostics& diagnostics, bool with_warnings, const char* subject) {
  for (const auto& each : diagnostics.all()) {
    if (each.is_error || with_warnings) print_stderr(fmt::format("{}\n", diagnostics.describe(each)));
  }
  if (const std::size_t errors = diagnostics.errors()) {
    throw Error(Reason::definitions, fmt::format("{} {}{} error{}", subject, errors,
                                                 diagnostics.full() ? " or more" : "", errors == 1 ? "" : "s"));
  }
}

std::optional<std::string> Context::setting(const char* flag, const char* variable) const {
  if (auto given = arguments.text(flag)) {
    // As from an unset shell variable. libpq would take it to mean its default database.
    if (given->empty()) throw Error(Reason::usage, std::string(flag) + " is empty");
    return given;
  }
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

dbq::Actor Context::actor() const {
  return {account_name() + "@" + host_name(), arguments.text("--why").value_or("")};
}

std::optional<dbq::Target> Context::optional_target() const {
  arguments.allow_one_of({"-q", "-d"});
  const auto name = arguments.has("-d") ? arguments.text("-d") : arguments.text("-q");
  return name ? std::optional(dbq::Target{*name, arguments.has("-d")}) : std::nullopt;
}

dbq::Target Context::target() const {
  if (auto given = optional_target()) return *given;
  throw Error(Reason::usage, "-q QUEUE or -d GROUP is required");
}

std::filesystem::path Context::definitions_file() const {
  return setting("--config", "TPMON_CONFIG").value_or("tpmon.yaml");
}

bool Context::uses_definitions() const {
  return definitions_ || !setting("--database", "TPMON_DATABASE") || setting("--config", "TPMON_CONFIG");
}

const definitions::Definitions& Context::definitions(bool with_warnings) {
  if (definitions_) return *definitions_;
  const auto file = definitions_file();
  if (!setting("--config", "TPMON_CONFIG") && !std::filesystem::exists(file)) {
    throw Error(
        Reason::usage,
        with_warnings ? "there is no tpmon.yaml here" : "no database is named, and there is no tpmon.yaml here",
        fmt::format("Give --config FILE{}, or start with tpmon init.", with_warnings ? "" : " or --database URL"));
  }
  definitions::Diagnostics diagnostics(file);
  auto loaded = definitions::load(file, diagnostics);
  report_diagnostics(diagnostics, with_warnings);
  report_diagnostics(definitions::add_qm_ini(loaded), with_warnings);
  for (const auto& variable : loaded.environment) setenv(variable.name.c_str(), variable.value.c_str(), 1);
  return definitions_.emplace(std::move(loaded));
}

std::string Context::database() {
  if (auto named = setting("--database", "TPMON_DATABASE")) return *named;
  std::string named = definitions().own_database();
  if (named.empty()) {
    throw Error(Reason::usage, definitions_file().string() + " names no database",
                "Name one there, or give --database URL or TPMON_DATABASE.");
  }
  return named;
}

std::optional<dbq::EmbeddedServer> Context::embedded_server() {
  if (database() != "embedded") return std::nullopt;
  return dbq::EmbeddedServer(definitions().resolve("tpmon-data"));
}

dbq::Addresses Context::addresses() {
  dbq::Addresses all{{dbq::manager_home, database()}};
  if (uses_definitions()) all = dbq::addresses_of(definitions(), database());
  for (auto& [home, address] : all) {
    if (address == "embedded") address = dbq::EmbeddedServer(definitions().resolve("tpmon-data")).start();
  }
  return all;
}

dbq::Databases& Context::databases() {
  if (databases_) return *databases_;
  databases_.emplace(addresses());
  if (!authority.empty() && dbq::is_anothers_schema(databases_->manager())) {
    dbq::require_schema_to_look(databases_->manager());
    databases_->confine_to(authority);
    if (arguments.has("-q") || arguments.has("-d")) return *databases_;
    for (const std::string& home : databases_->homes_out_of_reach(std::nullopt))
      print_warning("this leaves out the queues in the database of " + home,
                    "Name that database with --database to see them.");
    return *databases_;
  }
  // The embedded database can only be meant for these definitions, so its first use needs no apply.
  if (embedded_server() && !dbq::has_schema(databases_->manager())) dbq::apply(*databases_, definitions(), actor());
  dbq::require_schema(databases_->manager());
  return *databases_;
}

dbq::Connection& Context::queue_manager(const std::optional<std::string>& name) {
  dbq::Connection& connection = databases().manager();
  if (const std::string actual = dbq::manager_name(connection); name && *name != actual) {
    throw Error(Reason::refused,
                fmt::format("this queue manager is {}, not {} (2058 MQRC_Q_MGR_NAME_ERROR)", actual, *name),
                "Choose another with --config or --database.");
  }
  return connection;
}

dbq::Connection& Context::database_of(const dbq::Target& target) {
  return databases().at(databases().home_of(target));
}

std::optional<bool> Context::asks_for_trace() const {
  const auto asked = arguments.choice("--trace", {"on", "off"});
  return asked ? std::optional(*asked == "on") : std::nullopt;
}

trace::Activity& Context::activity() {
  if (activity_) return *activity_;
  const std::optional<bool> asks = asks_for_trace();
  const dbq::TraceOrders orders = dbq::trace_orders(databases().manager());
  tracer_.emplace(trace::Tracer::Setup{definitions_file().parent_path() / definitions::mqat_ini,
                                       [address = databases().address(dbq::manager_home)] {
                                         return dbq::Connection(address, "tpmon trace",
                                                                dbq::Settings::each_transaction);
                                       },
                                       [](const std::string& text) { print_warning(text); }});
  tracer_->follow(orders);
  return activity_.emplace(
      *tracer_,
      trace::Application{{command, "", definitions::ApplicationClass::user, asks}, "MQAT_UNIX", account_name()});
}

void Context::check_reader(const std::string& name) {
  if (databases().is_confined()) return;
  std::vector<std::string> known;
  for (const std::string& home : databases().homes()) {
    std::ranges::copy(dbq::reader_names(databases().at(home)), std::back_inserter(known));
  }
  if (std::ranges::find(known, name) == known.end()) {
    throw Error(Reason::refused,
                "no definitions named " + name + " have been applied here" + suggestion(name, known));
  }
}

}  // namespace tpmon::cli
