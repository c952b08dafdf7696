#include "dbq/pg/report.hpp"

#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

namespace tpmon::dbq {

Param queue_list(const QueueNames& names) {
  if (!names) return std::nullopt;
  std::ostringstream list;
  for (const std::string& name : *names) list << (list.tellp() == 0 ? "" : ",") << std::quoted(name);
  return "{" + list.str() + "}";
}

Params target_params(const std::optional<Target>& target, const Params& more) {
  Params params{target ? Param(target->name) : Param(std::nullopt), target && target->is_group};
  params.insert(params.end(), more.begin(), more.end());
  return params;
}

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
