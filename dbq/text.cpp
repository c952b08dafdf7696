#include "dbq/text.hpp"

#include <boost/locale/utf.hpp>
#include <nlohmann/json.hpp>

#include "dbq/json.hpp"

namespace tpmon::dbq {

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

}  // namespace tpmon::dbq
