#pragma once

// Text in other encodings than UTF-8, through iconv.

#include <memory>
#include <string>
#include <string_view>

namespace tpmon {

class Converter {
 public:
  // Throws Error(Reason::usage) if it does not know either name.
  Converter(const std::string& from, const std::string& to);

  // Appends a whole text. Returns false if that is unsound, or has a character that the other encoding lacks.
  bool convert(std::string_view text, std::string& converted);
  // Appends the next part of a long text. What is unsound becomes the byte 0xff, which no UTF-8 text holds.
  void convert_part(std::string_view part, bool is_last, std::string& converted);
  // Starts another long text.
  void reset();

 private:
  int run(std::string_view& text, std::string& converted);

  std::unique_ptr<void, int (*)(void*)> state_;
  std::string unfinished_;  // A character that the last part cut in two.
};

inline const std::string utf8 = "UTF-8";

// These three throw as Converter does. This one throws too if the encoding lacks a character.
std::string encoded(std::string_view text, const std::string& encoding);
bool is_ebcdic(const std::string& encoding);
// The name in upper case, and for UTF-8 in that one spelling.
std::string parse_encoding(const std::string& name);

}  // namespace tpmon
