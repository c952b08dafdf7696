#include "definitions/tp1ee/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <sstream>

#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/text.hpp"

namespace tpmon::definitions {
namespace {

struct Lookalike {
  std::string_view bytes;
  std::string_view name;
  std::string_view remedy;
};

constexpr std::array<Lookalike, 19> lookalikes{{
    {"\u3000", "a full-width space (U+3000)", "an ordinary space"},
    {"\x81\x40", "a full-width space (Shift_JIS)", "an ordinary space"},
    {"\xa1\xa1", "a full-width space (EUC-JP)", "an ordinary space"},
    {"\u00a0", "a no-break space (U+00A0)", "an ordinary space"},
    {"\u201c", "a curly quote (U+201C)", "a straight quote"},
    {"\u201d", "a curly quote (U+201D)", "a straight quote"},
    {"\u2018", "a curly quote (U+2018)", "a straight quote"},
    {"\u2019", "a curly quote (U+2019)", "a straight quote"},
    {"\x81\x67", "a curly quote (Shift_JIS)", "a straight quote"},
    {"\x81\x68", "a curly quote (Shift_JIS)", "a straight quote"},
    {"\xa1\xc8", "a curly quote (EUC-JP)", "a straight quote"},
    {"\xa1\xc9", "a curly quote (EUC-JP)", "a straight quote"},
    {"\u2013", "an en dash (U+2013)", "a hyphen"},
    {"\uff0d", "a full-width hyphen (U+FF0D)", "a hyphen"},
    {"\uff0c", "a full-width comma (U+FF0C)", "an ordinary comma"},
    {"\uff1d", "a full-width equals sign (U+FF1D)", "an ordinary ="},
    {"\uff1a", "a full-width colon (U+FF1A)", "an ordinary colon"},
    {"\uff08", "a full-width parenthesis (U+FF08)", "an ordinary ("},
    {"\uff09", "a full-width parenthesis (U+FF09)", "an ordinary )"},
}};

struct Code {
  std::string_view text;
  std::string problem;
};

// A comment is skipped as bytes, since a Shift_JIS character may end in the byte of a backslash.
Code strip_comment(std::string_view line) {
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') quoted = !quoted;
    if (quoted) continue;
    if (line[i] == '#') return {line.substr(0, i), {}};
    if (static_cast<unsigned char>(line[i]) < 0x80) continue;
    const std::string name = name_lookalike(line.substr(i));
    return {{},
            fmt::format("column {} holds {}", i + 1,
                        name.empty() ? "a non-ASCII character; put it in double quotes or a comment" : name)};
  }
  if (!quoted) return {line, {}};
  for (std::size_t i = line.rfind('"'); i < line.size(); ++i) {
    if (const auto name = name_lookalike(line.substr(i)); !name.empty()) {
      return {{}, fmt::format("a double quote is not closed, and column {} holds {}", i + 1, name)};
    }
  }
  return {{}, "a double quote is not closed"};
}

std::string unquote(std::string_view text) {
  std::string result;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '"') {
      result += text[i];
    } else if (quoted && text.substr(i + 1).starts_with('"')) {
      result += text[i++];
    } else {
      quoted = !quoted;
    }
  }
  return result;
}

std::vector<std::string_view> split_outside_quotes(std::string_view text, std::string_view separators) {
  constexpr std::size_t most_words = 100'000;
  std::vector<std::string_view> parts;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted || separators.find(text[i]) == std::string_view::npos) continue;
    if (parts.size() == most_words)
      throw Error(Reason::definitions, fmt::format("the statement has more than {} words or items", most_words));
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

}  // namespace

std::string name_lookalike(std::string_view text) {
  for (const Lookalike& each : lookalikes) {
    if (text.starts_with(each.bytes)) return fmt::format("{}; type {} there", each.name, each.remedy);
  }
  return {};
}

std::vector<Statement> split_statements(std::string_view text, Diagnostics& diagnostics) {
  constexpr std::size_t most_statements = 500'000;
  std::vector<Statement> statements;
  Statement open;
  std::istringstream input{std::string(text)};
  LineReader reader(input);
  for (std::optional<std::string> whole; !diagnostics.full() && (whole = reader.next());) {
    const int number = reader.number();
    const std::string_view line = *whole;
    if (trim(line).starts_with('#')) continue;

    const Code code = strip_comment(line);
    if (!code.problem.empty()) {
      diagnostics.error(number, code.problem);
      open = {};
      continue;
    }
    if (open.line == 0) open.line = number;
    const bool continued = trim(code.text).ends_with('\\');
    open.text += continued ? code.text.substr(0, code.text.rfind('\\')) : code.text;
    if (continued) continue;
    if (statements.size() == most_statements) {
      diagnostics.error(number, fmt::format("there are more than {} statements", most_statements));
      return {};
    }
    if (!trim(open.text).empty()) statements.push_back(open);
    open = {};
  }
  if (!trim(open.text).empty()) statements.push_back(open);
  return statements;
}

std::vector<std::string> split_words(std::string_view text, std::string_view list_flag) {
  std::vector<std::string> words;
  bool after_comma = false;
  for (const std::string_view part : split_outside_quotes(text, " \t")) {
    if (part.empty()) continue;
    if (words.empty() || !(after_comma || part.starts_with(','))) words.emplace_back();
    const bool is_list = words.size() > 1 && words[words.size() - 2] == list_flag;
    words.back() += is_list ? std::string(part) : unquote(part);
    after_comma = part.ends_with(',');
  }
  return words;
}

std::vector<std::string> split_items(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view part : split_outside_quotes(text, ",")) items.push_back(unquote(trim(part)));
  return items;
}

std::string quote(const std::string& value) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
  if (!value.empty() && std::ranges::all_of(value, plain)) return value;
  return '"' + boost::replace_all_copy(value, "\"", "\"\"") + '"';
}

}  // namespace tpmon::definitions
