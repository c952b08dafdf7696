// tpmon db.

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

// The embedded database gets its schema on first use. Any other is left as it is.
std::string address(Context& context) {
  return context.embedded_server() ? context.databases().address(dbq::manager_home)
                                   : context.addresses().at(dbq::manager_home);
}

void url(Context& context) {
  if (context.json()) return print_json({{"url", address(context)}});
  fmt::print("{}\n", address(context));
}

void psql(Context& context) {
  const auto server = context.embedded_server();
  std::vector<std::string> words{server ? server->program("psql").string() : "psql",
                                 "--dbname=" + address(context)};
  words.insert(words.end(), context.arguments.operands().begin(), context.arguments.operands().end());
  std::vector<char*> command(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) command[i] = words[i].data();
  std::signal(SIGPIPE, SIG_DFL);
  execvp(command[0], command.data());
  fail_system("cannot run " + words[0]);
}

void stop_database(Context& context) {
  const auto server = context.embedded_server();
  if (!server)
    throw Error(Reason::refused, "the database is not the embedded one", "tpmon stops only its own server.");
  const bool stopped = server->stop();
  if (context.json()) return print_json({{"was_running", stopped}});
  fmt::print("The embedded database {}.\n", stopped ? "has stopped" : "was not running");
}

}  // namespace

Commands database_commands() {
  return {
      {"db url", "", "Print the database's connection string", {}, url},
      {"db psql", "[PSQL-ARGUMENT]...", "Run psql on the database", {}, psql},
      {"db stop", "", "Stop the embedded database", {}, stop_database},
  };
}

}  // namespace tpmon::cli
