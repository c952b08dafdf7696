#include "dbq/json.hpp"
#include "dbq/text.hpp"

#include <openssl/evp.h>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Json report(Connection& connection, const std::string& sql, const Params& params) {
  return Json::parse(
      connection.query("SELECT coalesce(json_agg(r), '[]') FROM (" + sql + ") r", params).bytes(0, 0));
}

void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown) {
  connection.stream(sql, params, [&](const Result& row) { shown(Json::parse(row.bytes(0, 0)), row.bytes(0, 1)); });
}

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

}  // namespace tpmon::dbq
