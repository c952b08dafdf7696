#include "dbq/json.hpp"

#include <boost/locale/utf.hpp>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Json report(Connection& connection, const std::string& sql, const Params& params) {
  return Json::parse(
      connection.query("SELECT coalesce(json_agg(r), '[]') FROM (" + sql + ") r", params).bytes(0, 0));
}

void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown) {
  connection.stream(sql, params, [&](const Result& row) { shown(Json::parse(row.bytes(0, 0)), row.bytes(0, 1)); });
}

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

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tpmon::dbq
