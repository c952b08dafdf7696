// Each JSON value is a record, or each element of one array is. This only finds where a value ends; the library
// parses it.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/text.hpp"
#include "dbq/load/files/cutter.hpp"

namespace tpmon::dbq {
namespace {

constexpr std::string_view json_blanks = " \t\r\n";

// Follows a value a byte at a time.
struct JsonNesting {
  // Returns whether the byte is within a string.
  bool step(char byte) {
    if (is_in_string) {
      is_in_string = is_escaped || byte != '"';
      is_escaped = !is_escaped && byte == '\\';
      return true;
    }
    is_in_string = byte == '"';
    depth += byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0;
    return is_in_string;
  }

  std::int64_t depth = 0;
  bool is_in_string = false;
  bool is_escaped = false;
};

class JsonCutter final : public Cutter {
 public:
  using Cutter::Cutter;

  bool advance() override {
    if (scanned_ == 0 && !find_start()) return false;
    const std::string_view text = source_.unread();
    if (!find_end(text) && !source_.ended()) {
      check_length(scanned_);
      return false;
    }
    value_ = source_.take(std::exchange(scanned_, 0));
    line_ += std::ranges::count(value_, '\n');
    nesting_ = {};
    expects_ = expects_ == Expects::any_value ? expects_ : Expects::comma;
    return true;
  }

  std::string_view body() override {
    check_length(value_.size());
    source_.check_text(value_);
    if (!Json::accept(value_)) refuse_value();
    if (expects_ == Expects::any_value && value_.find_first_of("\r\n") == std::string_view::npos) return value_;
    // An element, or an indented value, loses the blanks outside its strings. Its numbers keep their digits.
    compact_.clear();
    JsonNesting nesting;
    for (const char byte : value_) {
      if (nesting.step(byte) || json_blanks.find(byte) == std::string_view::npos) compact_ += byte;
    }
    return compact_;
  }

 private:
  enum class Expects { start, any_value, first_element, element, comma, end };

  // Takes what stands between values.
  bool find_start() {
    for (std::string_view rest; !(rest = source_.unread()).empty(); source_.take(1)) {
      source_.place = line_;
      const char byte = rest[0];
      if (byte == '\xef' && rest.size() < 3 && !source_.ended()) return false;
      if (without_byte_order_mark(rest).size() < rest.size()) {
        source_.take(2);
      } else if (byte == '\n') {
        ++line_;
      } else if (json_blanks.find(byte) == std::string_view::npos && byte != end_mark && !passes(byte)) {
        return true;
      }
    }
    if (source_.ended() && expects_ > Expects::any_value && expects_ < Expects::end)
      throw source_.refusal("the input ends before its array does, so it may have been cut short");
    return false;
  }

  // Whether the byte is one of the array's own marks.
  bool passes(char byte) {
    if (expects_ == Expects::end)
      throw Advised(source_.refusal("more follows the array that holds the records"), Situation::several_arrays);
    if (byte == '[' && expects_ == Expects::start) {
      expects_ = Expects::first_element;
    } else if (byte == ']' && (expects_ == Expects::first_element || expects_ == Expects::comma)) {
      expects_ = Expects::end;
    } else if (expects_ == Expects::comma) {
      if (byte != ',')
        throw source_.refusal("it is not valid JSON: a comma or the end of the array must come here");
      expects_ = Expects::element;
    } else {
      if (expects_ == Expects::start) expects_ = Expects::any_value;
      return false;
    }
    return true;
  }

  bool find_end(std::string_view text) {
    const bool is_bare = text[0] != '{' && text[0] != '[' && text[0] != '"';
    while (scanned_ < text.size()) {
      const char byte = text[scanned_];
      if (is_bare && scanned_ > 0 && std::string_view(" \t\r\n,]\x1a").find(byte) != std::string_view::npos)
        return true;
      ++scanned_;
      // No string holds a line end, so one whose quote is missing does not swallow the file.
      if (nesting_.step(byte) && byte == '\n') return true;
      if (!is_bare && nesting_.depth == 0 && !nesting_.is_in_string) return true;
    }
    return false;
  }

  [[noreturn]] void refuse_value() {
    std::size_t at = 0;
    try {
      std::ignore = Json::parse(value_, [](int, Json::parse_event_t, const Json&) { return false; });
    } catch (const Json::parse_error& error) {
      at = std::min(error.byte, value_.size()) - 1;
    } catch (const Json::exception&) {
      throw source_.refusal("it holds a number that is too large");
    }
    const std::int64_t lines = std::ranges::count(value_.substr(0, at), '\n');
    throw source_.refusal(
        lines == 0 ? fmt::format("it is not valid JSON, at byte {} of the value", at + 1)
                   : fmt::format("the value that starts here is not valid JSON at line {}", source_.place + lines));
  }

  Expects expects_ = Expects::start;
  std::int64_t line_ = 1;
  std::size_t scanned_ = 0;  // Of a value whose end has not been read yet.
  JsonNesting nesting_;
  std::string_view value_;
  std::string compact_;
};

}  // namespace

std::unique_ptr<Cutter> json_cutter(InputBuffer& source) {
  return std::make_unique<JsonCutter>(source);
}

}  // namespace tpmon::dbq
