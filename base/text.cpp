#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/json.hpp"

namespace tpmon {
namespace {

bool same_letter(char left, char right) {
  return std::tolower(static_cast<unsigned char>(left)) == std::tolower(static_cast<unsigned char>(right));
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (same_letter(letter, to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string upper_case(std::string_view text) {
  return boost::to_upper_copy(std::string(text));
}

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (!text.empty()) boost::split(parts, text, [&](char letter) { return letter == separator; });
  return parts;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, same_letter);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? std::string_view{}
                                         : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string counted(std::int64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& known) {
  constexpr std::size_t longest_name = 64;
  if (wrong.size() > longest_name) return {};
  std::size_t nearest = std::max<std::size_t>(2, wrong.size() / 3) + 1;
  std::string result;
  for (const std::string& name : known) {
    if (std::max(name.size(), wrong.size()) - std::min(name.size(), wrong.size()) >= nearest) continue;
    const std::size_t distance = edit_distance(wrong, name);
    if (distance < nearest && distance < name.size()) {
      nearest = distance;
      result = fmt::format("; did you mean {}?", name);
    }
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\n') {
      result += "\\n";
    } else if (byte < ' ' || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += letter;
    }
  }
  return result;
}

std::string as_hex_text(std::string_view bytes) {
  return fmt::format("\\x{:02x}", fmt::join(std::vector<unsigned char>(bytes.begin(), bytes.end()), ""));
}

bool is_utf8(std::string_view bytes) {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  for (const char* next = bytes.begin(); next != bytes.end();) {
    if (!boost::locale::utf::is_valid_codepoint(Utf8::decode(next, bytes.end()))) return false;
  }
  return true;
}

std::string valid_utf8(const std::string& bytes) {
  return Json::parse(to_text(bytes)).get<std::string>();
}

}  // namespace tpmon
