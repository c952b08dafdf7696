#include "monitor/console/caller.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "base/values.hpp"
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

std::optional<std::string> Caller::words() const {
  const std::string trimmed(trim(text("words").value_or("")));
  return trimmed.empty() ? std::nullopt : std::optional(trimmed);
}

Paging Caller::paging() const {
  constexpr std::int64_t furthest = 20'000;
  const std::int64_t from = number("from").value_or(0);
  if (from < 0 || from > furthest)
    throw Error(Reason::usage, fmt::format("the console pages through the first {} rows of a list", furthest),
                "Search for the one that you want.");
  return {from};
}

Json Paging::cut(Json rows) const {
  const bool more = std::ssize(rows) > from + size;
  rows.erase(rows.begin(), rows.begin() + std::min<std::int64_t>(from, std::ssize(rows)));
  if (more) rows.erase(rows.begin() + size, rows.end());
  return {{"rows", std::move(rows)}, {"from", from}, {"more", more}};
}

std::optional<std::string> Caller::correction() const {
  auto body = text("body");
  if (!body) return body;
  session.demand_administrator();
  if (trim(*body).empty()) throw Error(Reason::usage, "the corrected body is empty", "Nothing was changed.");
  return body;
}

bool Caller::is_administrator() const {
  return dbq::is_administrator(databases.manager(), user);
}

dbq::QueueNames Caller::queues_with(const char* right) const {
  return dbq::queues_open_to(databases.manager(), user, right);
}

Json Caller::visible(Json rows) const {
  const dbq::QueueNames names = queues_with("dsp");
  if (!names) return rows;
  const std::set<Json> seen(names->begin(), names->end());
  std::erase_if(rows.get_ref<Json::array_t&>(), [&](const Json& row) { return !seen.contains(row["queue"]); });
  return rows;
}

Json Caller::rights_on(const Json& rows) const {
  std::vector<std::string> names;
  for (const Json& row : rows) {
    if (row["queue"].is_string()) names.push_back(row["queue"]);
  }
  return dbq::rights_on_queues(databases.manager(), user, names);
}

bool Caller::may(const std::string& queue, const char* right) const {
  const Json held = dbq::rights_on_queues(databases.manager(), user, {queue})[queue];
  return std::ranges::count(held, right) > 0;
}

void Caller::demand(const std::string& queue, Rights rights) const {
  for (const char* right : rights) {
    if (may(queue, right)) continue;
    session.demand("QUEUE", queue, right);
    // A name that is no local queue's was chosen by a message's writer, and may lead anywhere.
    session.demand_administrator();
  }
}

Json Caller::page(Json content) const {
  content["user"] = {{"administers", is_administrator()}, {"sees_system", session.may("QMGR", "", "dsp")}};
  return content;
}

Json from_each_home(Caller& caller, const char* time, Order order,
                    const std::function<Json(dbq::Connection&)>& list) {
  Json::array_t rows;
  for (const std::string& home : caller.databases.homes()) {
    const std::ptrdiff_t earlier = std::ssize(rows);
    for (Json& row : list(caller.databases.at(home))) rows.push_back(std::move(row));
    std::ranges::inplace_merge(rows, rows.begin() + earlier, {}, [&](const Json& row) {
      const auto since_epoch = parse_time(row[time]).time_since_epoch();
      return order == Order::soonest_first ? since_epoch : -since_epoch;
    });
  }
  return rows;
}

Json excerpt_of(std::string_view body, std::size_t longest) {
  const bool is_text = is_utf8(body);
  const std::string_view start = body.substr(0, is_text ? longest : longest / 16);
  Json excerpt{{"bytes", body.size()}, {"whole", start.size() == body.size()}};
  if (is_text) {
    excerpt["text"] = start;
  } else {
    excerpt["hex"] = fmt::format(
        "{:02x}", fmt::join(std::span(reinterpret_cast<const unsigned char*>(start.data()), start.size()), " "));
  }
  return excerpt;
}

Json with_excerpt(Json fields, std::string_view body, std::size_t longest) {
  fields["body"] = excerpt_of(body, longest);
  return fields;
}

}  // namespace tpmon::console
