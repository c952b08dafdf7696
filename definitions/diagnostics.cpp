#include "definitions/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace tpmon::definitions {

void Diagnostics::error(int line, std::string message) {
  if (full()) return;
  entries_.push_back({true, line, std::move(message)});
  ++errors_;
}

void Diagnostics::warning(int line, std::string message) {
  constexpr std::size_t most_warnings = 2000;
  if (entries_.size() - errors_ < most_warnings) entries_.push_back({false, line, std::move(message)});
}

std::vector<Diagnostic> Diagnostics::all() const {
  auto sorted = entries_;
  std::ranges::stable_sort(sorted, {}, &Diagnostic::line);
  return sorted;
}

std::string Diagnostics::describe(const Diagnostic& diagnostic) const {
  constexpr std::size_t longest_message = 500;
  return fmt::format("{}{}: {}: {}", file_, diagnostic.line > 0 ? fmt::format(":{}", diagnostic.line) : "",
                     diagnostic.is_error ? "error" : "warning",
                     printable(diagnostic.message.substr(0, longest_message)));
}

}  // namespace tpmon::definitions
