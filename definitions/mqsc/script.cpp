#include "definitions/mqsc/script.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace tpmon::mqsc {

std::optional<Statement> Script::next() {
  constexpr std::size_t most_blanks_echoed = 256;
  Statement statement;
  char sign = 0;
  do {
    const auto line = lines_.next();
    if (!line && statement.lines.empty()) return std::nullopt;
    if (!line) {
      statement.problem = fmt::format("the script ends after a '{}', in the middle of this command", sign);
      break;
    }
    if (line->starts_with('*') || trim(*line).empty()) {
      if (statement.lines.empty() && on_comment_) on_comment_(*line);
      continue;
    }
    if (statement.lines.empty()) statement.line = lines_.number();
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
