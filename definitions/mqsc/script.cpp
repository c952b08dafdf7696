#include "definitions/mqsc/script.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tpmon::mqsc {

std::optional<std::string> Script::next_line() {
  constexpr char dos_end_of_file = '\x1a';
  std::string line;
  ++line_;
  char letter = 0;
  while (input_.get(letter)) {
    if (std::exchange(after_return_, letter == '\r') && letter == '\n') continue;
    if (letter == '\r' || letter == '\n') break;
    if (letter == '\0') {
      throw Error(Reason::definitions, fmt::format("line {} holds NUL bytes, as UTF-16 does", line_),
                  "Save the script as UTF-8.");
    }
    if (line.size() == longest_command_bytes) {
      throw Error(Reason::definitions,
                  fmt::format("line {} is longer than {} bytes", line_, longest_command_bytes));
    }
    if (letter != dos_end_of_file) line += letter;
  }
  if (input_.bad()) throw Error(Reason::failed, "cannot read the script");
  if (!input_ && line.empty()) return std::nullopt;
  // On any line, since scripts get joined with cat.
  return line.starts_with(byte_order_mark) ? line.substr(byte_order_mark.size()) : line;
}

std::optional<Statement> Script::next() {
  constexpr std::size_t most_blanks_echoed = 256;
  Statement statement;
  char sign = 0;
  do {
    const auto line = next_line();
    if (!line && statement.lines.empty()) return std::nullopt;
    if (!line) {
      statement.problem = fmt::format("the script ends after a '{}', in the middle of this command", sign);
      break;
    }
    if (line->starts_with('*') || trim(*line).empty()) {
      if (statement.lines.empty() && on_comment_) on_comment_(*line);
      continue;
    }
    if (statement.lines.empty()) statement.line = line_;
    std::string_view part = std::string_view(*line).substr(0, line->find_last_not_of(" \t") + 1);
    if (sign == '+') part = trim(part);
    sign = part.ends_with('+') || part.ends_with('-') ? part.back() : '\0';
    if (statement.text.size() + part.size() > longest_command_bytes)
      statement.problem = fmt::format("the command is longer than {} bytes", longest_command_bytes);
    if (!statement.problem.empty() || (part.size() == 1 && sign != 0 && !statement.lines.empty())) continue;
    // Blanks at its ends are not counted above, so the echo keeps only so many.
    statement.lines.push_back(line->size() > part.size() + most_blanks_echoed ? std::string(part) : *line);
    statement.text += part.substr(0, part.size() - (sign == 0 ? 0 : 1));
  } while (sign != 0 || statement.lines.empty());

  const std::string word = upper_case(trim(statement.text.substr(0, statement.text.find_last_not_of("; \t") + 1)));
  if (word == "END" || word == "EXIT" || word == "QUIT") return std::nullopt;
  return statement;
}

}  // namespace tpmon::mqsc
