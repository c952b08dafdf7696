#pragma once

// One MQSC command: from its text, and back.

#include <optional>
#include <set>

#include "definitions/mqsc/grammar.hpp"

namespace tpmon::mqsc {

struct Filter {
  std::string attribute;
  std::string comparison;  // EQ, NE, LT, LE, GT, GE, LK or NL.
  std::string value;
};

struct Command {
  const Form* form = nullptr;
  std::string name;
  Attributes options;
  Attributes attributes;
  std::vector<std::string> asked;  // The attributes that a DISPLAY names.
  std::optional<Filter> filter;
  std::set<std::string> folded;  // The keywords whose values were put in upper case, for want of quotes.

  [[nodiscard]] const std::string& verb() const { return form->verb; }
  [[nodiscard]] const std::string& noun() const { return form->noun; }
  [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
  // The option as given, or its default.
  [[nodiscard]] const std::string& operator[](std::string_view option) const;
};

// Throws Error(Reason::usage) for a syntax error, and Error(Reason::refused) for what only MQ offers.
Command parse(std::string_view text);

// 'text', with each quote doubled.
std::string in_quotes(std::string_view text);
// KEYWORD(value), so that parse() gives the value back.
std::string spell(const Attribute& attribute, const std::string& value);

// For DISPLAY's generic names, which may end in one '*'.
bool fits(std::string_view generic, std::string_view name);

}  // namespace tpmon::mqsc
