#include "base/files.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fstream>

#include "base/error.hpp"

namespace tpmon {

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

void refuse_nul(const std::string& place) {
  throw Error(Reason::definitions, place + " holds NUL bytes, as UTF-16 does", "Save it as UTF-8.");
}

bool is_present(const std::filesystem::path& file) {
  std::error_code unseen;
  return std::filesystem::exists(std::filesystem::symlink_status(file, unseen));
}

std::string read_text_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 65'536> block{};
  while (stream && text.size() <= longest_file_bytes) {
    text.append(block.data(), stream.read(block.data(), block.size()).gcount());
  }
  if (text.size() > longest_file_bytes) throw Error(Reason::definitions, file.string() + " is larger than 16 MiB");
  if (!stream.eof()) {
    throw Error(Reason::definitions, fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
  }
  if (text.find('\0') != std::string::npos) refuse_nul(file.string());
  return std::string(without_byte_order_mark(text));
}

}  // namespace tpmon
