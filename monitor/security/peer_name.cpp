#include "monitor/security/peer_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon::security {
namespace {

using Value = PeerPattern::Value;

// In order of precedence.
constexpr std::array<std::string_view, 16> attributes{"SERIALNUMBER",
                                                      "MAIL",
                                                      "UID",
                                                      "CN",
                                                      "T",
                                                      "OU",
                                                      "DC",
                                                      "O",
                                                      "STREET",
                                                      "L",
                                                      "ST",
                                                      "PC",
                                                      "C",
                                                      "UNSTRUCTUREDNAME",
                                                      "UNSTRUCTUREDADDRESS",
                                                      "DNQ"};

[[noreturn]] void fail(std::string_view text, const std::string& why) {
  throw Error(Reason::usage, fmt::format("'{}' is not a distinguished name: {}", text, why));
}

std::string attribute_of(std::string_view whole, std::string_view written) {
  static const std::map<std::string_view, std::string_view> synonyms{
      {"E", "MAIL"}, {"USERID", "UID"}, {"SP", "ST"}, {"S", "ST"}};
  const std::string_view name = synonyms.contains(written) ? synonyms.at(written) : written;
  if (std::ranges::count(attributes, name) == 0) {
    fail(whole, fmt::format("'{}' is not one of {}, in upper case and with no blank before the '='", written,
                            fmt::join(attributes, ", ")));
  }
  return std::string(name);
}

// Takes a value and its separator off the front of `rest`.
Value take_value(std::string_view whole, std::string_view& rest) {
  Value value;
  std::size_t kept = 0;  // Blanks after this are not part of the value.
  bool in_quotes = false;
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ')));
  while (!rest.empty()) {
    char letter = rest.front();
    rest.remove_prefix(1);
    if (!in_quotes && (letter == ',' || letter == ';')) break;
    if (letter == '"') {
      in_quotes = !in_quotes;
    } else if (letter == ' ' && !in_quotes) {
      if (!value.star_after) value.text += letter;
    } else if (value.star_after) {
      fail(whole, "a '*' may only start or end a value; write \\* for the character itself");
    } else if (letter == '*') {
      (value.text.empty() && !value.star_before ? value.star_before : value.star_after) = true;
      kept = value.text.size();
    } else {
      if (letter == '\\' && !rest.empty()) {
        letter = rest.front();
        rest.remove_prefix(1);
      }
      value.text += letter;
      kept = value.text.size();
    }
  }
  if (in_quotes) fail(whole, "a double quote is not closed");
  value.text.resize(kept);
  if (value.text.empty() && !value.star_before) fail(whole, "a value is empty");
  return value;
}

std::vector<std::pair<std::string, Value>> parse_parts(std::string_view whole) {
  std::vector<std::pair<std::string, Value>> parts;
  for (std::string_view rest = whole; !trim(rest).empty();) {
    rest.remove_prefix(rest.find_first_not_of(' '));
    const std::size_t equals = rest.find('=');
    if (equals == std::string_view::npos) fail(whole, fmt::format("'{}' has no '='", rest));
    std::string attribute = attribute_of(whole, rest.substr(0, equals));
    rest.remove_prefix(equals + 1);
    parts.emplace_back(std::move(attribute), take_value(whole, rest));
  }
  if (parts.empty()) fail(whole, "it is blank");
  return parts;
}

std::string escaped(const std::string& value) {
  std::string text;
  for (const char letter : value) {
    if (std::string_view(",;\"\\*").find(letter) != std::string_view::npos) text += '\\';
    text += letter;
  }
  return value.starts_with(' ') || value.ends_with(' ') ? '"' + text + '"' : text;
}

bool fits(const Value& pattern, const std::string& value) {
  const std::string text = lower_case(value);
  if (pattern.star_before && pattern.star_after) return text.find(pattern.text) != std::string::npos;
  if (pattern.star_before) return text.ends_with(pattern.text);
  return pattern.star_after ? text.starts_with(pattern.text) : text == pattern.text;
}

}  // namespace

PeerName PeerName::parse(std::string_view text) {
  PeerName name;
  for (auto& [attribute, value] : parse_parts(text)) {
    if (value.star_before || value.star_after) fail(text, "it is a pattern");
    name.parts.emplace_back(attribute, std::move(value.text));
  }
  return name;
}

std::vector<std::string> PeerName::values(std::string_view attribute) const {
  std::vector<std::string> found;
  for (const auto& [name, value] : parts) {
    if (name == attribute) found.push_back(value);
  }
  return found;
}

std::string PeerName::text() const {
  std::string text;
  for (const auto& [name, value] : parts)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, escaped(value));
  return text;
}

PeerPattern::PeerPattern(std::string_view text) {
  for (auto& [attribute, value] : parse_parts(text)) {
    if (values_.contains(attribute) && attribute != "OU" && attribute != "DC")
      fail(text, attribute + " is given twice, as only OU and DC may be");
    value.text = lower_case(value.text);
    values_[attribute].push_back(std::move(value));
  }
}

bool PeerPattern::matches(const PeerName& name) const {
  return std::ranges::all_of(values_, [&](const auto& entry) {
    const std::vector<std::string> given = name.values(entry.first);
    return given.size() >= entry.second.size() &&
           std::equal(entry.second.begin(), entry.second.end(), given.begin(), fits);
  });
}

std::vector<int> PeerPattern::rank() const {
  std::vector<int> rank;
  for (const std::string_view attribute : attributes) {
    const auto found = values_.find(attribute);
    std::vector<Value> values = found == values_.end() ? std::vector<Value>{} : found->second;
    if (attribute == "DC") std::ranges::reverse(values);
    rank.push_back(static_cast<int>(values.size()));
    for (const Value& value : values) {
      const int stars =
          value.text.empty() ? 3 : static_cast<int>(value.star_before) + static_cast<int>(value.star_after);
      rank.insert(rank.end(), {-stars, static_cast<int>(value.text.size())});
    }
  }
  return rank;
}

std::string PeerPattern::canonical() const {
  std::string text;
  for (const auto& [attribute, values] : values_) {
    for (const Value& value : values) {
      text += fmt::format("{}={}{}{},", attribute, value.star_before ? "*" : "", escaped(value.text),
                          value.star_after ? "*" : "");
    }
  }
  return text;
}

}  // namespace tpmon::security
