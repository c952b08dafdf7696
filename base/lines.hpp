#pragma once

// The lines of a text that a person wrote, however their editor saved it.

#include <cstdint>
#include <istream>
#include <optional>
#include <string>

namespace tpmon {

// A line ends in LF, CRLF or CR. Any line may start with a byte-order mark, since files get joined with cat.
// It reads no further than the line that it returns, so its input may be a terminal.
class LineReader {
 public:
  explicit LineReader(std::istream& input, std::size_t longest_bytes = SIZE_MAX)
      : input_(input), longest_bytes_(longest_bytes) {}

  // Nothing at the end. Throws Error(Reason::definitions) at a line that is too long, or is not text.
  std::optional<std::string> next();
  // Of the last one, from 1.
  [[nodiscard]] int number() const { return number_; }

 private:
  std::istream& input_;
  std::size_t longest_bytes_;
  int number_ = 0;
  bool after_return_ = false;
};

}  // namespace tpmon
