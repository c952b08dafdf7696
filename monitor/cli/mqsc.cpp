// runmqsc and dump.

#include <fmt/core.h>
#include <unistd.h>

#include <ext/stdio_filebuf.h>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/standard_error.hpp"
#include "base/text.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/mq/gateways.hpp"
#include "definitions/mqsc/command.hpp"
#include "monitor/admin/dump.hpp"
#include "monitor/admin/execute.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

using Status = admin::Outcome::Status;

void print_summary(int read, int unsound, int failed) {
  const auto line = [](int count, const char* none, const char* one, const char* many) {
    fmt::print("{}\n", count == 0 ? none : count == 1 ? one : std::to_string(count) + many);
  };
  line(read, "No MQSC commands read.", "One MQSC command read.", " MQSC commands read.");
  line(unsound, "No commands have a syntax error.", "One command has a syntax error.",
       " commands have a syntax error.");
  line(failed, "All valid MQSC commands were processed.", "One valid MQSC command could not be processed.",
       " valid MQSC commands could not be processed.");
}

class Runner {
 public:
  explicit Runner(Context& context)
      : context_(context), at_terminal_(!context.arguments.has("-f") && isatty(STDIN_FILENO) != 0) {}

  void run() {
    std::ifstream file;
    if (const auto path = context_.arguments.text("-f")) {
      file.open(*path, std::ios::binary);
      if (!file) fail_system("cannot read " + *path);
    }
    if (!context_.arguments.has("-v")) connect();
    // std::cin has no buffer of its own, and is slow by the letter.
    __gnu_cxx::stdio_filebuf<char> buffer(dup(STDIN_FILENO), std::ios::in);
    std::istream standard_input(&buffer);
    mqsc::Script script(file.is_open() ? file : standard_input, [&](const std::string& line) { echo("", line); });
    while (const auto statement = (prompt(), script.next())) run(*statement);
    await_gateways();
    if (context_.json()) return array_.close();
    print_summary(read, unsound, failed);
  }

  int read = 0;
  int unsound = 0;
  int failed = 0;

 private:
  void connect() {
    const auto& operands = context_.arguments.operands();
    context_.queue_manager(operands.empty() ? std::nullopt : std::optional(operands[0]));
    session_.emplace(context_.databases(), context_.actor());
    context_.activity();
    if (!context_.json())
      fmt::print("Starting MQSC for queue manager {}.\n\n", dbq::manager_name(session_->connection));
  }

  void prompt() const {
    if (at_terminal_) print_stderr("mqsc> ");
  }

  void echo(const std::string& number, std::string line) const {
    std::ranges::replace(line, '\t', ' ');
    if (!at_terminal_ && !context_.json() && !context_.arguments.has("-e"))
      fmt::print("{:>6} : {}\n", number, printable(line));
  }

  void run(const mqsc::Statement& statement) {
    ++read;
    for (const std::string& line : statement.lines)
      echo(&line == &statement.lines.front() ? std::to_string(read) : "", line);
    const admin::Outcome outcome = session_ ? admin::execute(*session_, statement) : admin::verify(statement);
    if (session_) trace(statement, outcome);
    unsound += outcome.status == Status::syntax_error ? 1 : 0;
    failed += outcome.status == Status::failed ? 1 : 0;
    if (at_terminal_) await_gateways();
    if (context_.json()) {
      array_.add(admin::to_json(statement, outcome));
    } else {
      for (const admin::Response& response : outcome.responses) fmt::print("{}", admin::to_lines(response));
    }
    flush_output();
  }

  void trace(const mqsc::Statement& statement, const admin::Outcome& outcome) {
    if (!context_.activity().on() || outcome.status == Status::syntax_error ||
        outcome.reason == admin::failures::not_offered.reason)
      return;
    const mqsc::Command command = mqsc::parse(statement.text);
    const bool failure = outcome.status == Status::failed;
    context_.activity().note(
        command.verb() == "DISPLAY" ? trace::Verb::inq : trace::Verb::set, command.name,
        failure ? std::optional(Refusal{static_cast<MqReason>(outcome.reason), outcome.responses[0].text})
                : std::nullopt);
  }

  // So that every change is in force when the command returns.
  void await_gateways() {
    if (session_) dbq::call_roll(session_->connection);
  }

  Context& context_;
  const bool at_terminal_;
  std::optional<admin::Session> session_;
  JsonArray array_;
};

void runmqsc(Context& context) {
  Runner runner(context);
  try {
    runner.run();
    context.status = runner.unsound + runner.failed > 0 ? 10 : 0;
  } catch (const Error& error) {
    const std::string rest = runner.read == 0 ? "No command was run."
                                              : fmt::format("The script stopped after {} had been read.",
                                                            counted(runner.read, "command"));
    throw Error(error.reason(), error.what(), error.hint().empty() ? rest : error.hint() + " " + rest);
  }
}

void dump(Context& context) {
  JsonArray array;
  dbq::Connection& database = context.queue_manager(std::nullopt);
  if (!context.json())
    fmt::print("* Queue manager {}. Users and their passwords are not included.\n", dbq::manager_name(database));
  admin::dump(database, [&](const std::string& command) {
    context.json() ? array.add(command) : print_bytes(command + "\n");
  });
  if (context.json()) array.close();
}

}  // namespace

Commands mqsc_commands() {
  return {
      {"runmqsc",
       "[QMGR]",
       "Run MQSC commands from standard input",
       {{"-v", "", "only check them, with no database"},
        {"-e", "", "do not echo them"},
        {"-f", "FILE", "read them from this file"},
        why_option},
       runmqsc},
      {"dump", "", "Print an MQSC script that recreates every object and rule", {}, dump},
  };
}

}  // namespace tpmon::cli
