#pragma once

// When bodies are printed one to a line, a body with a line end looks like several. It may be printed only if
// nothing else is.

#include <cstdint>
#include <string_view>

namespace tpmon::dbq {

inline bool has_line_end(std::string_view body) {
  return body.find('\n') != std::string_view::npos;
}

class LineRule {
 public:
  enum class Verdict { print, print_if_alone, stop };

  // For the next message.
  [[nodiscard]] Verdict judge(bool with_line_end) const;
  void note_printed(std::string_view body);
  // Throws the error that says why it stops.
  [[noreturn]] void stop() const;

 private:
  std::int64_t printed_ = 0;
  bool printed_line_end_ = false;
};

}  // namespace tpmon::dbq
