#pragma once

// What a command works on, found from its flags, the environment and the definitions, in that order.

#include <filesystem>
#include <optional>
#include <string>

#include "base/options.hpp"
#include "dbq/pg/embedded.hpp"
#include "dbq/queue/databases.hpp"
#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"
#include "monitor/trace/tracer.hpp"

namespace tpmon::cli {

inline const Option queue_option{"-q", "QUEUE", "the queue"};
inline const Option group_option{"-d", "GROUP", "a queue group, in place of -q"};
inline const Option reader_option{"-g", "SERVICE_GROUP", "the name of a monitor of this queue manager"};
inline const Option why_option{"--why", "TEXT", "the reason, for the audit log"};
inline const Option trace_option{"--trace", "on|off",
                                 "ask for the activity trace or none, under ACTVCONO(ENABLED)"};

// Prints them on standard error, and throws if any is an error.
void report_diagnostics(const definitions::Diagnostics& diagnostics, bool with_warnings,
                        const char* subject = "the definitions have");

class Context {
 public:
  Context(std::string its_command, const Arguments& given) : command(std::move(its_command)), arguments(given) {}

  const std::string command;
  const Arguments& arguments;
  // Set by a command that only looks: the authority with which a role other than the administrator may run it.
  std::string authority;
  int status = 0;  // For a command that ends with another, though it throws nothing.

  [[nodiscard]] bool json() const { return arguments.has("--json"); }
  [[nodiscard]] dbq::Actor actor() const;
  // From -q or -d.
  [[nodiscard]] std::optional<dbq::Target> optional_target() const;
  [[nodiscard]] dbq::Target target() const;

  [[nodiscard]] std::filesystem::path definitions_file() const;
  // Whether the database is to be found through the definitions, or they were named outright.
  [[nodiscard]] bool uses_definitions() const;
  // Throws with every error in the file. Commands that act on the definitions also print its warnings.
  const definitions::Definitions& definitions(bool with_warnings = false);

  // Nothing when the database is not the embedded one.
  std::optional<dbq::EmbeddedServer> embedded_server();
  // Starts the embedded server if that is the database.
  dbq::Addresses addresses();
  // Connected, and known to have the schema.
  dbq::Databases& databases();
  // Throws if the queue manager has another name than the one given.
  dbq::Connection& queue_manager(const std::optional<std::string>& name);
  // These two throw if the name is unknown.
  dbq::Connection& database_of(const dbq::Target& target);
  void check_reader(const std::string& name);

  // From --trace.
  [[nodiscard]] std::optional<bool> asks_for_trace() const;
  // The command as a connection in the activity trace.
  trace::Activity& activity();
  // Makes a call, and notes how it went.
  template <class Call>
  decltype(auto) traced(trace::Verb verb, const std::string& object, Call call) {
    trace::Activity& trace = activity();
    try {
      decltype(auto) result = call();
      trace.note(verb, object);
      return result;
    } catch (const Error& error) {
      trace.note(verb, object, refusal_for(error));
      throw;
    }
  }

 private:
  [[nodiscard]] std::optional<std::string> setting(const char* flag, const char* variable) const;
  std::string database();

  std::optional<definitions::Definitions> definitions_;
  std::optional<dbq::Databases> databases_;
  std::optional<trace::Tracer> tracer_;
  std::optional<trace::Activity> activity_;
};

// Opens a command to the roles that have the authority on its queues.
inline std::function<void(Context&)> for_roles_with(const char* authority, void (*run)(Context&)) {
  return [=](Context& context) {
    context.authority = authority;
    run(context);
  };
}

}  // namespace tpmon::cli
