#include "base/lines.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"

namespace tpmon {

std::optional<std::string> LineReader::next() {
  constexpr char dos_end_of_file = '\x1a';
  std::string line;
  ++number_;
  for (char letter = 0; input_.get(letter);) {
    if (std::exchange(after_return_, letter == '\r') && letter == '\n') continue;
    if (letter == '\r' || letter == '\n') break;
    if (letter == '\0') refuse_nul(fmt::format("line {}", number_));
    if (line.size() == longest_bytes_)
      throw Error(Reason::definitions, fmt::format("line {} is longer than {} bytes", number_, longest_bytes_));
    if (letter != dos_end_of_file) line += letter;
  }
  if (input_.bad()) throw Error(Reason::failed, "cannot read the input");
  if (!input_ && line.empty()) return std::nullopt;
  return std::string(without_byte_order_mark(line));
}

}  // namespace tpmon
