#include "base/lines.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"

namespace tpmon {

std::optional<std::string> LineReader::next() try {
  constexpr char dos_end_of_file = '\x1a';
  std::string line;
  ++number_;
  // From the buffer, since the stream's own get() flushes standard output for each letter of standard input.
  for (int code = 0; (code = input_.rdbuf()->sbumpc()) != EOF;) {
    const auto letter = static_cast<char>(code);
    if (std::exchange(after_return_, letter == '\r') && letter == '\n') continue;
    if (letter == '\r' || letter == '\n') return std::string(without_byte_order_mark(line));
    if (letter == '\0') refuse_nul(fmt::format("line {}", number_));
    if (line.size() == longest_bytes_)
      throw Error(Reason::definitions, fmt::format("line {} is longer than {} bytes", number_, longest_bytes_));
    if (letter != dos_end_of_file) line += letter;
  }
  input_.setstate(std::ios::eofbit);
  if (line.empty()) return std::nullopt;
  return std::string(without_byte_order_mark(line));
} catch (const std::ios::failure&) {
  throw Error(Reason::failed, "cannot read the input");
}

}  // namespace tpmon
