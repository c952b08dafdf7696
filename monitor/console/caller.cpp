#include "monitor/console/caller.hpp"

#include <fmt/format.h>

#include <set>
#include <span>

#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"

namespace tpmon::console {

Caller::Caller(dbq::Databases& its_databases, const Charts& its_charts, const std::string& its_user, Json arguments)
    : arguments_(std::move(arguments)),
      databases(its_databases),
      charts(its_charts),
      user{its_user},
      session(databases.manager(), databases, user, {its_user + " (console)", text("why").value_or("")}) {}

std::optional<std::string> Caller::text(const std::string& name) const {
  const Json value = arguments_.value(name, Json());
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) throw Error(Reason::usage, name + " must be a string");
  if (name != "body" && value.get_ref<const std::string&>().find('\0') != std::string::npos)
    throw Error(Reason::usage, name + " holds a NUL");
  return value.get<std::string>();
}

std::optional<std::int64_t> Caller::number(const std::string& name) const {
  const Json value = arguments_.value(name, Json());
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_integer()) throw Error(Reason::usage, name + " must be a whole number");
  return value.get<std::int64_t>();
}

std::string Caller::required(const std::string& name) const {
  std::string value = text(name).value_or("");
  if (value.empty()) throw Error(Reason::usage, name + " is needed");
  return value;
}

Json Caller::visible(Json rows) {
  if (dbq::is_administrator(databases.manager(), user)) return rows;
  std::vector<std::string> names;
  for (const Json& row : rows) {
    if (row["queue"].is_string()) names.push_back(row["queue"]);
  }
  names = dbq::visible_queues(databases.manager(), user, names);
  const std::set<Json> seen(names.begin(), names.end());
  std::erase_if(rows.get_ref<Json::array_t&>(), [&](const Json& row) { return !seen.contains(row["queue"]); });
  return rows;
}

Json with_excerpt(Json fields, std::string_view body) {
  const bool is_text = is_utf8(body);
  const std::string_view start = body.substr(0, is_text ? 64 << 10 : 4 << 10);
  fields["bytes"] = body.size();
  fields["whole"] = start.size() == body.size();
  if (is_text) {
    fields["body"] = start;
  } else {
    fields["body_hex"] = fmt::format(
        "{:02x}", fmt::join(std::span(reinterpret_cast<const unsigned char*>(start.data()), start.size()), " "));
  }
  return fields;
}

}  // namespace tpmon::console
