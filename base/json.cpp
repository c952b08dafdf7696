#include "base/json.hpp"

#include <openssl/evp.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace tpmon {

Json with_body(Json fields, std::string_view body) {
  if (is_utf8(body)) {
    fields["body"] = body;
    return fields;
  }
  std::vector<unsigned char> encoded(body.size() / 3 * 4 + 5);
  const int length = EVP_EncodeBlock(encoded.data(), reinterpret_cast<const unsigned char*>(body.data()),
                                     static_cast<int>(body.size()));
  fields["body_base64"] = std::string(encoded.begin(), encoded.begin() + length);
  return fields;
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tpmon
