#include "base/encoding.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon {
namespace {

iconv_t open_iconv(const std::string& from, const std::string& to) {
  const std::string& name = from == utf8 ? to : from;
  // An empty name is the locale's, and a suffix such as //IGNORE would drop characters without a word.
  if (!name.empty() && name.find('/') == std::string::npos) {
    iconv_t opened = iconv_open(to.c_str(), from.c_str());
    if (reinterpret_cast<std::intptr_t>(opened) != -1) return opened;
  }
  throw Error(Reason::usage, "'" + printable(name) + "' is not one of the encodings that iconv -l lists");
}

}  // namespace

Converter::Converter(const std::string& from, const std::string& to) : state_(open_iconv(from, to), iconv_close) {}

// Takes what it has converted off the text, and returns iconv's errno or 0.
int Converter::run(std::string_view& text, std::string& converted) {
  int failure = E2BIG;
  while (failure == E2BIG) {
    const std::size_t kept = converted.size();
    std::size_t room = std::min<std::size_t>(3 * text.size(), 4096) + 16;
    converted.resize(kept + room);
    char* in = const_cast<char*>(text.data());
    char* out = &converted[kept];
    std::size_t left = text.size();
    failure = iconv(state_.get(), &in, &left, &out, &room) == SIZE_MAX ? errno : 0;
    text.remove_prefix(text.size() - left);
    converted.resize(converted.size() - room);
  }
  return failure;
}

bool Converter::convert(std::string_view text, std::string& converted) {
  const bool sound = text.empty() || run(text, converted) == 0;
  // No text at all makes iconv write what it holds back, and return to its first state.
  std::string_view none;
  run(none, converted);
  return sound;
}

void Converter::convert_part(std::string_view part, bool is_last, std::string& converted) {
  const std::string whole = unfinished_.append(part);
  std::string_view rest = whole;
  while (!rest.empty()) {
    const int failure = run(rest, converted);
    if (failure == 0 || (failure == EINVAL && !is_last)) break;
    converted += '\xff';
    rest.remove_prefix(std::min<std::size_t>(1, rest.size()));
  }
  unfinished_ = rest;
  if (is_last) convert({}, converted);
}

void Converter::reset() {
  iconv(state_.get(), nullptr, nullptr, nullptr, nullptr);
  unfinished_.clear();
}

std::string encoded(std::string_view text, const std::string& encoding) {
  std::string bytes;
  if (!Converter(utf8, encoding).convert(text, bytes))
    throw Error(Reason::usage, "'" + printable(text) + "' cannot be written in " + encoding);
  return bytes;
}

bool is_ebcdic(const std::string& encoding) {
  return encoded("0", encoding) == "\xf0";
}

std::string parse_encoding(const std::string& name) {
  const Converter known(name, utf8);
  const std::string upper = upper_case(name);
  return upper == "UTF8" ? utf8 : upper;
}

}  // namespace tpmon
