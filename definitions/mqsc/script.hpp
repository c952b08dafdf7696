#pragma once

// The line syntax of MQSC: comments and continuation. It reads a command at a time, as a terminal needs.

#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <vector>

namespace tpmon::mqsc {

constexpr std::size_t longest_command_bytes = 32'768;

struct Statement {
  int line = 0;                    // Where it starts.
  std::vector<std::string> lines;  // As typed, for the echo.
  std::string text;
  std::string problem;  // Why it cannot be a command, whatever its words.
};

class Script {
 public:
  // `on_comment` sees the comments and blank lines between commands.
  explicit Script(std::istream& input, std::function<void(const std::string&)> on_comment = {})
      : input_(input), on_comment_(std::move(on_comment)) {}

  // Nothing at the end of the input, or at END, EXIT or QUIT. Throws if the input is not text.
  std::optional<Statement> next();

 private:
  std::optional<std::string> next_line();

  std::istream& input_;
  std::function<void(const std::string&)> on_comment_;
  int line_ = 0;
  bool after_return_ = false;
};

}  // namespace tpmon::mqsc
