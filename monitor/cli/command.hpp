#pragma once

// A command parses, calls and prints. It holds no rule and no SQL, and fails by throwing Error.

#include <functional>
#include <string>
#include <vector>

#include "base/options.hpp"

namespace tpmon::cli {

class Context;

struct Command {
  std::string name;      // One word, or two for a subcommand.
  std::string operands;  // For the help. A part in brackets may be left out, and one that ends in ... repeats.
  std::string summary;
  std::vector<Option> options;
  std::function<void(Context&)> run;
  // Picks out the operands that look like flags.
  bool (*is_operand)(const std::string&) = nullptr;
  std::string task;  // The heading under which the help lists it. all_commands() sets it.
};

using Commands = std::vector<Command>;

Commands init_commands();
Commands definition_commands();
Commands monitor_commands();
Commands database_commands();
Commands put_commands();
Commands message_commands();
Commands call_commands();
Commands job_commands();
Commands time_commands();
Commands dead_letter_commands();
Commands key_commands();
Commands listing_commands();
Commands top_commands();
Commands history_commands();
Commands activity_commands();
Commands control_commands();
Commands mqsc_commands();
Commands authority_commands();
Commands user_commands();
Commands stats_commands();
Commands move_commands();
// In the order of their tasks.
Commands all_commands();

inline const std::vector<Option> common_options{
    {"--config", "FILE", "the definitions; default $TPMON_CONFIG, then ./tpmon.yaml"},
    {"--database", "URL", "the queue manager's database; default $TPMON_DATABASE, then the definitions'"},
    {"--json", "", "machine-readable output"},
};

// TP1/EE's operator commands are programs too, as links to tpmon.
inline bool is_program(const std::string& name) {
  return name.starts_with("eedbq");
}

// Runs the command line, the program's name first, and returns the exit status.
int dispatch(std::vector<std::string> words);

}  // namespace tpmon::cli
