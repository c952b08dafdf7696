#pragma once

// The line syntax of MQSC: comments and continuation. It reads a command at a time, as a terminal needs.

#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "base/lines.hpp"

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
      : lines_(input, longest_command_bytes), on_comment_(std::move(on_comment)) {}

  // Nothing at the end of the input, or at END, EXIT or QUIT. Throws if the input is not text.
  std::optional<Statement> next();

 private:
  LineReader lines_;
  std::function<void(const std::string&)> on_comment_;
};

}  // namespace tpmon::mqsc
