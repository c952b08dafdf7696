#include "definitions/selector/selector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "definitions/selector/tokens.hpp"

namespace tpmon::selector {
namespace {

constexpr int deepest_nesting = 50;
// Each may lengthen a number, at a cost that every publisher to the topic pays.
constexpr int most_arithmetic = 50;
constexpr std::size_t longest_arithmetic_bytes = 64 << 10;
constexpr std::size_t longest_pattern_bytes = 1'000;

constexpr const char* correlation_header = "JMSCorrelationID";
constexpr const char* id_header = "JMSMessageID";

[[noreturn]] void refuse_selector(const std::string& why) {
  throw Error(Reason::usage, why);
}

std::string path_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

struct Term {
  // A name's type is known only when it meets a message.
  enum class Type { condition, name, number, text, boolean };

  Type type = Type::condition;
  std::string path;
  std::string value;  // A name, or a text.
  Ids ids;
  // For a number or a name: a path that gives 1 if it is an integer by Java's rules, and 0 if it is floating.
  std::string whole;
};

Term name_term(const std::string& name) {
  constexpr std::array headers{correlation_header, id_header,     "JMSDeliveryMode", "JMSPriority", "JMSTimestamp",
                               "JMSType",          "JMSXGroupID", "JMSXGroupSeq",    "JMSXUserID",  "dedup"};
  const bool is_header = std::ranges::count(headers, name) > 0;
  const bool is_property = !name.starts_with("JMS") || name.starts_with("JMS_") ||
                           (name.starts_with("JMSX") && name != "JMSXDeliveryCount");
  if (!is_header && !is_property)
    refuse_selector(fmt::format("{} is not one of {}", name.substr(0, 40), fmt::join(headers, ", ")));
  return {.type = Term::Type::name,
          .path = (is_header ? "$.header." : "$.properties.") + path_string(name),
          .value = name,
          .whole = is_header ? "1" : "$.whole." + path_string(name)};
}

Term number_term(const Token& token) {
  const std::string written = lower_case(std::string(token.written));
  const bool is_floating = !written.starts_with("0x") && written.find_first_of(".efd") != std::string::npos;
  return {.type = Term::Type::number, .path = "(" + token.value + ")", .whole = is_floating ? "0" : "1"};
}

// A JMS client spells some ids otherwise than they are stored.
std::string stored_id(std::string id) {
  for (const std::string_view prefix : {"ID:AMQP_NO_PREFIX:", "ID:AMQP_STRING:"}) {
    if (id.starts_with(prefix)) return id.substr(prefix.size());
  }
  for (const std::string prefix : {"ID:AMQP_BINARY:", "ID:AMQP_UUID:"}) {
    if (id.starts_with(prefix)) return prefix + lower_case(id.substr(prefix.size()));
  }
  return id;
}

Term equals_one_of(const Term& name, std::vector<std::string> texts) {
  Term term;
  if (name.value == correlation_header || name.value == id_header) {
    for (std::string& text : texts) text = stored_id(std::move(text));
    (name.value == id_header ? term.ids.message_ids : term.ids.correlation_ids) = texts;
  }
  for (std::string& text : texts) text = path_string(text);
  // In lax mode a list would do, but a missing name would then be false and not unknown.
  term.path = fmt::format(R"(({0}.type() == "string" && ({0} == {1})))", name.path,
                          fmt::join(texts, " || " + name.path + " == "));
  return term;
}

std::string type_of(const Term& term) {
  if (term.type == Term::Type::text) return R"("string")";
  return term.type == Term::Type::boolean ? R"("boolean")" : term.path + ".type()";
}

const std::string& as_number(const Term& term) {
  if (term.type != Term::Type::name && term.type != Term::Type::number)
    refuse_selector("only numbers have an order and arithmetic");
  return term.path;
}

// Values of unlike types compare as false, and a missing one as unknown.
Term comparison(const Term& left, const std::string& sign, const Term& right) {
  using Type = Term::Type;
  if (left.type == Type::condition || right.type == Type::condition)
    refuse_selector("a condition cannot be compared");
  if (left.type != right.type && left.type != Type::name && right.type != Type::name)
    refuse_selector("it compares values of two types");
  if (left.type == Type::text && right.type == Type::name && (sign == "=" || sign == "<>"))
    return comparison(right, sign, left);
  const std::string alike = fmt::format("{} == {}", type_of(left), type_of(right));
  if (left.type == Type::name && right.type == Type::text && (sign == "=" || sign == "<>")) {
    const Term equal = equals_one_of(left, {right.value});
    return sign == "=" ? equal : Term{.path = fmt::format("({} && !{})", alike, equal.path)};
  }
  if (sign == "=" || sign == "<>")
    return {.path = fmt::format("({} && {} {} {})", alike, left.path, sign == "=" ? "==" : "!=", right.path)};
  return {.path = fmt::format(R"(({0} && ({1}.type() == "number" || {3}.type() == "number") && {1} {2} {3}))",
                              alike, as_number(left), sign, as_number(right))};
}

Term as_condition(Term term) {
  if (term.type == Term::Type::number || term.type == Term::Type::text)
    refuse_selector("a number or a text stands where a condition should");
  return term.type == Term::Type::condition ? std::move(term)
                                            : comparison(term, "=", {Term::Type::boolean, "true"});
}

Term negation(Term term) {
  return {.path = "(!" + as_condition(std::move(term)).path + ")"};
}

std::string regular_expression(std::string_view pattern, const std::string& escape) {
  if (pattern.size() > longest_pattern_bytes)
    refuse_selector(fmt::format("a pattern is longer than {} bytes", longest_pattern_bytes));
  std::string expression = "^";
  for (bool after_any = false; !pattern.empty(); pattern.remove_prefix(1)) {
    const bool is_escaped = !escape.empty() && pattern.starts_with(escape);
    if (is_escaped) pattern.remove_prefix(escape.size());
    if (pattern.empty()) refuse_selector("a pattern ends in its escape character");
    const bool is_any = !is_escaped && pattern[0] == '%';
    if (is_any) {
      expression += after_any ? "" : ".*";
    } else if (!is_escaped && pattern[0] == '_') {
      expression += '.';
    } else {
      if (std::ispunct(static_cast<unsigned char>(pattern[0])) != 0) expression += '\\';
      expression += pattern[0];
    }
    after_any = is_any;
  }
  return expression + "$";
}

class SelectorParser {
 public:
  explicit SelectorParser(const std::vector<Token>& tokens) : next_(tokens.data()) {}

  Term whole() {
    Term term = as_condition(disjunction());
    if (next_->kind != Token::Kind::end) expected("AND or OR");
    return term;
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    refuse_selector(fmt::format(
        "{} was expected at {}", what,
        next_->kind == Token::Kind::end ? "its end" : printable(std::string(next_->written.substr(0, 40)))));
  }

  std::optional<std::string> take(std::initializer_list<std::string_view> keywords) {
    if (next_->kind != Token::Kind::keyword || std::ranges::count(keywords, next_->value) == 0) return std::nullopt;
    return next_++->value;
  }

  void require(std::string_view keyword) {
    if (!take({keyword})) expected(keyword);
  }

  std::string text() {
    if (next_->kind != Token::Kind::text) expected("a text in single quotes");
    return next_++->value;
  }

  Term nested(Term (SelectorParser::*part)()) {
    if (++depth_ > deepest_nesting) refuse_selector(fmt::format("it is nested more than {} deep", deepest_nesting));
    Term term = (this->*part)();
    --depth_;
    return term;
  }

  Term disjunction() {
    Term all = conjunction();
    if (!take({"OR"})) return all;
    all = as_condition(std::move(all));
    do {
      const Term more = as_condition(conjunction());
      all.path += " || " + more.path;
      if (more.ids.empty()) all.ids = {};
      if (all.ids.empty()) continue;
      std::ranges::copy(more.ids.correlation_ids, std::back_inserter(all.ids.correlation_ids));
      std::ranges::copy(more.ids.message_ids, std::back_inserter(all.ids.message_ids));
    } while (take({"OR"}));
    all.path = "(" + all.path + ")";
    return all;
  }

  Term conjunction() {
    Term all = condition();
    if (!take({"AND"})) return all;
    all = as_condition(std::move(all));
    do {
      const Term more = as_condition(condition());
      all.path += " && " + more.path;
      if (all.ids.empty()) all.ids = more.ids;
    } while (take({"AND"}));
    all.path = "(" + all.path + ")";
    return all;
  }

  Term condition() {
    if (take({"NOT"})) return negation(nested(&SelectorParser::condition));
    Term left = sum();
    if (const auto sign = take({"=", "<>", "<", "<=", ">", ">="})) return comparison(left, *sign, sum());
    const bool is_of_null = take({"IS"}).has_value();
    const bool is_negated = take({"NOT"}).has_value();
    const auto test = is_of_null ? take({"NULL"}) : take({"BETWEEN", "IN", "LIKE"});
    if (!test && (is_of_null || is_negated)) expected(is_of_null ? "NULL" : "BETWEEN, IN or LIKE");
    if (!test) return left;
    if (test == "BETWEEN") return between(left, is_negated);
    if (left.type != Term::Type::name) refuse_selector(*test + " must follow a name");
    Term term = test == "IN"     ? in(left)
                : test == "LIKE" ? like(left)
                                 : Term{.path = fmt::format(R"((({}.type() == "") is unknown))", left.path)};
    return is_negated ? negation(std::move(term)) : term;
  }

  Term between(const Term& value, bool is_negated) {
    const Term lowest = comparison(value, is_negated ? "<" : ">=", sum());
    require("AND");
    const Term highest = comparison(value, is_negated ? ">" : "<=", sum());
    return {.path = fmt::format("({} {} {})", lowest.path, is_negated ? "||" : "&&", highest.path)};
  }

  Term in(const Term& name) {
    require("(");
    std::vector<std::string> texts{text()};
    while (take({","})) texts.push_back(text());
    require(")");
    return equals_one_of(name, std::move(texts));
  }

  Term like(const Term& name) {
    const std::string pattern = text();
    std::string escape;
    if (take({"ESCAPE"})) {
      escape = text();
      if (std::ranges::count_if(escape, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; }) != 1)
        refuse_selector("ESCAPE takes one character");
    }
    return {.path = fmt::format(R"(({0}.type() == "string" && {0} like_regex {1} flag "s"))", name.path,
                                path_string(regular_expression(pattern, escape)))};
  }

  // Dividing two integers drops the remainder, as in Java.
  Term arithmetic(const Term& left, const std::string& sign, const Term& right) {
    if (++arithmetic_ > most_arithmetic)
      refuse_selector(fmt::format("it has more than {} arithmetic operators", most_arithmetic));
    Term term{.type = Term::Type::number,
              .path = fmt::format("({} {} {})", as_number(left), sign, as_number(right))};
    term.whole = left.whole == "0" || right.whole == "1"   ? left.whole
                 : right.whole == "0" || left.whole == "1" ? right.whole
                                                           : fmt::format("({} * {})", left.whole, right.whole);
    if (sign == "/" && term.whole != "0")
      term.path = fmt::format("(({0} - {2} * ({0} % {1})) / {1})", left.path, right.path, term.whole);
    // Each such division spells its operands twice.
    if (term.path.size() > longest_arithmetic_bytes) refuse_selector("its divisions are nested too deep");
    return term;
  }

  Term sum() {
    Term term = product();
    while (const auto sign = take({"+", "-"})) term = arithmetic(term, *sign, product());
    return term;
  }

  Term product() {
    Term term = factor();
    while (const auto sign = take({"*", "/"})) term = arithmetic(term, *sign, factor());
    return term;
  }

  Term factor() {
    if (const auto sign = take({"+", "-"})) {
      const Term signless = nested(&SelectorParser::factor);
      return {.type = Term::Type::number,
              .path = fmt::format("({}{})", *sign, as_number(signless)),
              .whole = signless.whole};
    }
    if (const auto truth = take({"TRUE", "FALSE"})) return {Term::Type::boolean, lower_case(*truth)};
    if (take({"("})) {
      Term term = nested(&SelectorParser::disjunction);
      require(")");
      return term;
    }
    if (next_->kind == Token::Kind::name) return name_term(next_++->value);
    if (next_->kind == Token::Kind::number) return number_term(*next_++);
    if (next_->kind != Token::Kind::text)
      expected(next_->value == "NULL" ? "IS NULL or IS NOT NULL" : "a name or a value");
    const std::string value = text();
    return {Term::Type::text, path_string(value), value};
  }

  const Token* next_;
  int depth_ = 0;
  int arithmetic_ = 0;
};

}  // namespace

Selector parse(std::string_view text) {
  constexpr std::size_t longest_predicate_bytes = 1 << 20;
  if (text.size() > longest_bytes) refuse_selector(fmt::format("it is longer than {} bytes", longest_bytes));
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos)
    refuse_selector("it is not UTF-8, or holds a NUL");
  const std::vector<Token> tokens = split_tokens(text);
  if (tokens.size() == 1) return {};
  Term term = SelectorParser(tokens).whole();
  // A list repeats its name.
  if (term.path.size() > longest_predicate_bytes) refuse_selector("a long name has too long a list");
  Selector selector{"", "strict " + term.path, std::move(term.ids)};
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (i > 0 && tokens[i - 1].written.end() != tokens[i].written.begin()) selector.text += ' ';
    selector.text += tokens[i].written;
  }
  return selector;
}

}  // namespace tpmon::selector
