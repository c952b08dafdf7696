#include "definitions/load.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fstream>

#include "definitions/error.hpp"
#include "definitions/forms.hpp"
#include "definitions/values.hpp"

namespace tpmon::definitions {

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
  if (text.find('\0') != std::string::npos) {
    throw Error(Reason::definitions, file.string() + " holds NUL bytes, as UTF-16 does", "Save it as UTF-8.");
  }
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

Definitions parse(std::string text, Form form, Diagnostics& diagnostics) {
  // Both readers take LF or CRLF as the end of a line.
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  Definitions definitions = form == Form::yaml ? read_yaml(text, diagnostics) : read_text(text, diagnostics);
  validate(definitions, form, diagnostics);
  return definitions;
}

Definitions load(const std::filesystem::path& file, Diagnostics& diagnostics) {
  const std::string extension = file.extension();
  const bool yaml = equal_ignoring_case(extension, ".yaml") || equal_ignoring_case(extension, ".yml");
  Definitions definitions = parse(read_text_file(file), yaml ? Form::yaml : Form::text, diagnostics);
  definitions.file = std::filesystem::canonical(std::filesystem::absolute(file).parent_path()) / file.filename();
  return definitions;
}

}  // namespace tpmon::definitions
