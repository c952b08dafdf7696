#include "definitions/selector/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon::selector {
namespace {

bool is_decimal_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_of_a_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || letter == '$' || byte >= 0x80;
}

Token quoted_token(std::string_view rest) {
  const char quote = rest[0];
  Token token{quote == '\'' ? Token::Kind::text : Token::Kind::name};
  std::size_t at = 0;
  do {
    const std::size_t end = rest.find(quote, at + 1);
    if (end == std::string_view::npos) throw Error(Reason::usage, "a quote is not closed");
    token.value += rest.substr(at + 1, end - at);
    at = end + 1;
  } while (at < rest.size() && rest[at] == quote);
  token.value.pop_back();
  token.written = rest.substr(0, at);
  return token;
}

template <class Number, class... Base>
std::string read_number(std::string_view digits, std::string_view written, Base... base) {
  Number number{};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number, base...);
  if (failure != std::errc() || end != digits.end())
    throw Error(Reason::usage, fmt::format("{} is not a number that fits 64 bits", written.substr(0, 40)));
  return fmt::format("{}", number);
}

// As Java writes them.
Token number_token(std::string_view rest) {
  const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
  const auto is_exponents_sign = [&](std::size_t at) {
    return !is_hex && (rest[at] == '+' || rest[at] == '-') && (rest[at - 1] == 'e' || rest[at - 1] == 'E');
  };
  std::size_t length = 1;
  while (length < rest.size() && (is_of_a_name(rest[length]) || rest[length] == '.' || is_exponents_sign(length)))
    ++length;
  const std::string_view written = rest.substr(0, length);
  std::string digits = upper_case(written.substr(is_hex ? 2 : 0));
  const bool is_exact = is_hex || digits.find_first_of(".EFD") == std::string::npos;
  if (is_exact ? digits.ends_with('L') : digits.ends_with('F') || digits.ends_with('D')) digits.pop_back();
  const int base = is_hex ? 16 : digits.starts_with('0') ? 8 : 10;
  return {Token::Kind::number,
          is_exact ? read_number<std::uint64_t>(digits, written, base) : read_number<double>(digits, written),
          written};
}

Token word_token(std::string_view rest) {
  constexpr std::array keywords{"AND",  "BETWEEN", "ESCAPE", "FALSE", "IN",  "IS",
                                "LIKE", "NOT",     "NULL",   "OR",    "TRUE"};
  const std::string_view written = rest.substr(0, std::ranges::find_if_not(rest, is_of_a_name) - rest.begin());
  // They would make a name of what was meant for a text.
  for (const char* lookalike : {"\u2018", "\u2019", "\u201c", "\u201d", "\u00a0", "\u3000"}) {
    if (written.find(lookalike) != std::string_view::npos)
      throw Error(Reason::usage, "it has a curly quote or a wide blank outside its texts");
  }
  const std::string upper = upper_case(written);
  if (std::ranges::count(keywords, upper) > 0) return {Token::Kind::keyword, upper, written};
  return {Token::Kind::name, std::string(written), written};
}

Token first_token(std::string_view rest) {
  if (rest[0] == '\'' || rest[0] == '"') return quoted_token(rest);
  if (is_decimal_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_decimal_digit(rest[1])))
    return number_token(rest);
  if (is_of_a_name(rest[0])) return word_token(rest);
  for (const std::string_view sign : {"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","}) {
    if (rest.starts_with(sign)) return {Token::Kind::keyword, std::string(sign), rest.substr(0, sign.size())};
  }
  throw Error(Reason::usage, fmt::format("{} is no operator{}", printable(std::string(rest.substr(0, 1))),
                                         rest.starts_with("!=") ? "; write <> for not equal" : ""));
}

}  // namespace

std::vector<Token> split_tokens(std::string_view selector) {
  std::vector<Token> tokens;
  while (true) {
    selector.remove_prefix(std::min(selector.size(), selector.find_first_not_of(" \t\f\r\n")));
    if (selector.empty()) break;
    selector.remove_prefix(tokens.emplace_back(first_token(selector)).written.size());
  }
  tokens.push_back({Token::Kind::end, "", selector});
  return tokens;
}

}  // namespace tpmon::selector
