#pragma once

// The words of a message selector.

#include <string>
#include <string_view>
#include <vector>

namespace tpmon::selector {

struct Token {
  enum class Kind { keyword, name, text, number, end };  // An operator counts as a keyword.

  Kind kind = Kind::end;
  std::string value;         // A keyword is in upper case, a text has lost its quotes, and a number is as in JSON.
  std::string_view written;  // As it stands in the selector.
};

// The last is the end. Throws Error(Reason::usage).
std::vector<Token> split_tokens(std::string_view selector);

}  // namespace tpmon::selector
