#include "base/properties.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon {

std::vector<NamedValue> parse_properties(const char* json) {
  std::vector<NamedValue> properties;
  if (json == nullptr) return properties;
  const auto object = nlohmann::json::parse(json);
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) {
      properties.push_back({name, value});
    } else {
      // The JSON library does not always write a double's shortest form.
      properties.push_back({name, value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump(),
                            value.is_boolean() ? NamedValue::Type::boolean : NamedValue::Type::number});
    }
  }
  return properties;
}

std::string flaw_of(const NamedValue& property) {
  for (const std::string& text : {property.name, property.value}) {
    if (!is_utf8(text) || text.find('\0') != std::string::npos) return "is not UTF-8 text, or holds a NUL";
  }
  if (property.type == NamedValue::Type::text) return "";
  const auto value = nlohmann::json::parse(property.value, nullptr, false);
  if (property.type == NamedValue::Type::number)
    return value.is_number() ? "" : "is not a number as JSON writes one";
  return value.is_boolean() ? "" : "is neither true nor false";
}

std::string properties_json(const std::vector<NamedValue>& properties) {
  std::string json;
  for (const NamedValue& each : properties) {
    if (const std::string flaw = flaw_of(each); !flaw.empty())
      throw Error(Reason::usage,
                  fmt::format("property {} {}", printable(valid_utf8(each.name.substr(0, 100))), flaw));
    json += (json.empty() ? "{" : ",") + nlohmann::json(each.name).dump() + ":" +
            (each.type == NamedValue::Type::text ? nlohmann::json(each.value).dump() : each.value);
  }
  return json.empty() ? json : json + "}";
}

}  // namespace tpmon
