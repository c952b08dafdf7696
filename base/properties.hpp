#pragma once

// A message's properties, and the flat JSON object in which they are stored.

#include <string>
#include <string_view>
#include <vector>

namespace tpmon {

struct NamedValue {
  enum class Type { text, number, boolean };
  std::string name;
  std::string value;  // A number or a boolean is written as in JSON.
  Type type = Type::text;
};

// Null has none.
std::vector<NamedValue> parse_properties(const char* json);
// Why JSON or the database could not hold it, or nothing.
std::string flaw_of(const NamedValue& property);
// Empty for none. Of two with one name the later counts. Throws Error(Reason::usage) for a flaw.
std::string properties_json(const std::vector<NamedValue>& properties);

}  // namespace tpmon
