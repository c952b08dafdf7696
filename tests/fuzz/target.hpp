#pragma once

// Each parser, with what must hold whatever bytes it is given. libFuzzer and the property tests run the same
// checks.

#include <fmt/core.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace tpmon::fuzz {

struct Target {
  std::string name;
  // Returns whether the input was accepted. It throws only when a property is broken.
  bool (*check)(const std::string& input);
  std::vector<std::string> seeds;  // All are accepted.
};

std::vector<Target> text_targets();
std::vector<Target> file_targets();
std::vector<Target> pattern_targets();
std::vector<Target> wire_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto family : {text_targets, file_targets, pattern_targets, wire_targets}) {
    for (Target& target : family()) all.push_back(std::move(target));
  }
  return all;
}

inline void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error(fmt::format("it does not hold that {}", property));
}

inline void require_same(std::string_view one, std::string_view other, std::string_view property) {
  if (one != other) require(false, fmt::format("{}:\n{}\nbut\n{}", property, one, other));
}

// Nothing if the parser refuses, which it may do only with an Error that says why.
template <class Parse>
auto accepted(Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal has a message");
    return std::nullopt;
  }
}

}  // namespace tpmon::fuzz
