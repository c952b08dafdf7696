#pragma once

// The line syntax of TP1/EE definitions: comments, continuation, quotes and lists.

#include <string>
#include <string_view>
#include <vector>

#include "definitions/diagnostics.hpp"

namespace tpmon::definitions {

struct Statement {
  int line = 0;
  std::string text;  // Continuation lines joined, comments gone, quotes balanced.
};

std::vector<Statement> split_statements(std::string_view text, Diagnostics& diagnostics);

// Splits at blanks and removes quotes. Blanks beside a comma do not end a word. The word after `list_flag` keeps
// its quotes for split_items(), since its items may hold commas.
std::vector<std::string> split_words(std::string_view text, std::string_view list_flag);

// Splits at commas and removes quotes.
std::vector<std::string> split_items(std::string_view text);

// The value in double quotes, where it needs them. A quote inside is doubled.
std::string quote(const std::string& value);

// Names the look-alike character that the text starts with, such as a full-width space; empty for any other.
std::string name_lookalike(std::string_view text);

}  // namespace tpmon::definitions
