#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "monitor/cli/advice.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"
#include "monitor/worker/launch.hpp"
#include "monitor/worker/module_process.hpp"

namespace tpmon::cli {
namespace {

using Words = std::vector<std::string>;

void print_options(const std::vector<Option>& options) {
  for (const auto& option : options) fmt::print("  {:<23} {}\n", option.flag + " " + option.value, option.help);
}

void print_overview(const Commands& commands, const std::string& family) {
  fmt::print("Usage: tpmon COMMAND [OPTION]...\n");
  std::string task;
  for (const Command& command : commands) {
    if (!command.name.starts_with(family)) continue;
    if (std::exchange(task, command.task) != command.task) fmt::print("\n{}:\n", task);
    fmt::print("  {:<24}{}\n", command.name, command.summary);
  }
  fmt::print("\nEvery command takes:\n");
  print_options(common_options);
  fmt::print("\n'tpmon COMMAND --help' lists a command's own options.\n");
}

void print_help(const Command& command) {
  fmt::print("Usage: tpmon {} [OPTION]... {}\n{}.\n\n", command.name, command.operands, command.summary);
  print_options(command.options);
  print_options(common_options);
}

// Takes the first word that is not one of the common options, which may stand before the command.
std::string take_name(Words& words) {
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-')) {
    const bool has_value = (*word == "--config" || *word == "--database") && word + 1 != words.end();
    if (!has_value && *word != "--json" && word->find('=') == std::string::npos) return {};
    word += has_value ? 2 : 1;
  }
  if (word == words.end()) return {};
  std::string name = *word;
  words.erase(word);
  return name;
}

void check_operands(const Command& command, const Words& operands) {
  const Words named = split(command.operands, ' ');
  const std::size_t most = named.size();
  if (command.operands.ends_with("...")) return;
  if (operands.size() > most) throw Error(Reason::usage, "unexpected argument '" + operands[most] + "'");
  if (operands.empty() && most > 0 && !command.operands.starts_with('[')) {
    throw Error(Reason::usage, named[0] + " is required");
  }
}

// For a command that hands its words to another program: all but tpmon's own become operands.
Words pass_through(const Words& words) {
  Words own;
  Words theirs{"--"};
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      theirs.insert(theirs.end(), word + 1, words.end());
      break;
    }
    const bool ours = word->starts_with("--config") || word->starts_with("--database") || *word == "--help";
    (ours ? own : theirs).push_back(*word);
    if ((*word == "--config" || *word == "--database") && word + 1 != words.end()) own.push_back(*++word);
  }
  own.insert(own.end(), theirs.begin(), theirs.end());
  return own;
}

Words operands_last(Words words, bool (*is_operand)(const std::string&)) {
  words.insert(std::stable_partition(words.begin(), words.end(), std::not_fn(is_operand)), "--");
  return words;
}

int run(const Command& command, const Words& words) {
  auto options = command.options;
  options.insert(options.end(), common_options.begin(), common_options.end());
  options.insert(options.end(), {{"--help", "", ""}, {"-h", "", ""}});
  const Arguments arguments(options, command.is_operand != nullptr       ? operands_last(words, command.is_operand)
                                     : command.operands.ends_with("...") ? pass_through(words)
                                                                         : words);
  if (arguments.has("--help") || arguments.has("-h")) {
    print_help(command);
    return 0;
  }
  check_operands(command, arguments.operands());
  Context context(command.name, arguments);
  command.run(context);
  return context.status;
}

int find_and_run(Words words, std::string& name) {
  const Commands commands = all_commands();
  const auto asked = [&](const char* flag) { return std::ranges::find(words, flag) != words.end(); };
  name = take_name(words);
  if (name == "help") {
    words.emplace_back("--help");
    name = take_name(words);
  }
  if (name.empty() && asked("--version")) {
    fmt::print("tpmon {}\n", TPMON_VERSION);
    return 0;
  }

  const std::string family = name.empty() ? "" : name + " ";
  std::set<std::string> choices;
  for (const Command& command : commands) {
    if (!command.name.starts_with(family)) continue;
    choices.insert(command.name.substr(family.size(), command.name.find(' ', family.size()) - family.size()));
  }
  if (!name.empty() && !choices.empty()) name += " " + take_name(words);
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return run(*found, words);
  if (!choices.empty() && (asked("--help") || asked("-h"))) {
    print_overview(commands, family);
    return 0;
  }

  const std::string wrong = std::exchange(name, "");
  if (wrong == family) {
    throw Error(Reason::usage, fmt::format("{}needs one of these commands: {}", family, fmt::join(choices, ", ")));
  }
  Words known(commands.size());
  std::ranges::transform(commands, known.begin(), &Command::name);
  throw Error(Reason::usage, "unknown command '" + wrong + "'" + suggestion(wrong, known));
}

// Otherwise a database connection could take a closed stream's number, and be sent what is printed.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // The wrong way round, so that using it still fails.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int exit_status(const Error& error) {
  if (error.sqlstate() == sqlstate_of("disk_full")) return 75;
  switch (error.reason()) {
    case Reason::usage:
    case Reason::definitions: return 2;
    case Reason::partly_done: return 3;
    case Reason::not_yet:
    case Reason::unreachable:
    case Reason::contention:
    case Reason::queue_full:
    case Reason::write_inhibited: return 75;
    default: return 1;
  }
}

}  // namespace

int dispatch(Words words) {
  // A closed pipe must be an error that a get can see before it commits.
  std::signal(SIGPIPE, SIG_IGN);
  occupy_closed_streams();
  words.front() = std::filesystem::path(words.front()).filename();
  if (words.front() == worker::module_process_name) worker::run_module_process();
  if (!is_program(words.front())) words.erase(words.begin());
  std::string name;
  const auto fail = [&](const Error& error) {
    std::fflush(stdout);
    std::string hint = hint_for_command(name, error);
    if (hint.empty() && error.reason() == Reason::usage)
      hint = fmt::format("See 'tpmon {}--help'.", name.empty() ? "" : name + " ");
    print_error(is_program(name) ? "KFSB95650-E " + name : "tpmon", error.what(), hint);
    // As in MQ: the script was not run.
    return name == "runmqsc" ? 20 : exit_status(error);
  };
  try {
    const int status = find_and_run(std::move(words), name);
    flush_output();
    return status;
  } catch (const Error& error) {
    return fail(error);
  } catch (const std::exception& error) {
    return fail(Error(Reason::failed, error.what()));
  }
}

}  // namespace tpmon::cli
