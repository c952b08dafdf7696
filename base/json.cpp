#include "base/json.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace tpmon {

Json with_body(Json fields, std::string_view body, const std::string& name) {
  if (is_utf8(body)) {
    fields[name] = body;
    return fields;
  }
  std::vector<unsigned char> encoded(body.size() / 3 * 4 + 5);
  const int length = EVP_EncodeBlock(encoded.data(), reinterpret_cast<const unsigned char*>(body.data()),
                                     static_cast<int>(body.size()));
  fields[name + "_base64"] = std::string(encoded.begin(), encoded.begin() + length);
  return fields;
}

void append_json_string(std::string& json, std::string_view text) {
  if (std::ranges::any_of(text, [](unsigned char each) { return each < ' ' || each == '"' || each == '\\'; })) {
    json += to_text(text);
  } else {
    json.append(1, '"').append(text).append(1, '"');
  }
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tpmon
