#include "dbq/pg/report.hpp"

#include <nlohmann/json.hpp>

namespace tpmon::dbq {

Json report(Connection& connection, const std::string& sql, const Params& params) {
  return Json::parse(
      connection.query("SELECT coalesce(json_agg(r), '[]') FROM (" + sql + ") r", params).bytes(0, 0));
}

void report_each(Connection& connection, const std::string& sql, const Params& params, const EachRow& each) {
  connection.stream("SELECT row_to_json(r) FROM (" + sql + ") r", params,
                    [&](const Result& row) { each(Json::parse(row.bytes(0, 0))); });
}

void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown) {
  connection.stream(sql, params, [&](const Result& row) { shown(Json::parse(row.bytes(0, 0)), row.bytes(0, 1)); });
}

}  // namespace tpmon::dbq
