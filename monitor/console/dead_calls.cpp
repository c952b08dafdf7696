#include "monitor/console/caller.hpp"

#include "dbq/catalog/authority.hpp"
#include "dbq/queue/dead_letters.hpp"

namespace tpmon::console {
namespace {

Json dead(Caller& caller) {
  constexpr std::int64_t most_listed = 100;
  dbq::DeadFilter filter{.queue = caller.text("queue"), .reason = caller.text("reason")};
  const dbq::FoundDead found = dbq::find_dead(caller.databases, {});
  Json kinds = caller.visible(found.summary);
  Json letters = Json::array();
  // A kind at a time, so that those of a queue that the user may not see do not crowd out the rest.
  for (const Json& kind : kinds) {
    if (kind["queue"].is_null() || (filter.queue && kind["queue"] != *filter.queue) ||
        (filter.reason && kind["reason"] != *filter.reason))
      continue;
    for (dbq::Connection* database : found.databases) {
      if (std::ssize(letters) == most_listed) break;
      dbq::list_dead(*database,
                     {.queue = kind["queue"].get<std::string>(), .reason = kind["reason"].get<std::string>()},
                     most_listed - std::ssize(letters), false, [&](const Json& fields, std::string_view /*body*/) {
                       if (std::ranges::count(letters, fields) == 0) letters.push_back(fields);
                     });
    }
  }
  if (std::ssize(kinds) > most_listed) kinds.erase(kinds.begin() + most_listed, kinds.end());
  return {{"kinds", kinds}, {"letters", letters}};
}

// An origin that is no local queue has a name that its writer chose, and a replay may send it anywhere.
void demand_on_origin(Caller& caller, const std::string& origin, const char* right) {
  caller.session.demand("QUEUE", origin, right);
  if (caller.visible(Json::array({{{"queue", origin}}})).empty()) caller.session.demand_administrator();
}

Json letter(Caller& caller) {
  const dbq::DeadFilter filter{.queue = caller.required("queue"), .id = caller.number("id").value_or(0)};
  demand_on_origin(caller, *filter.queue, "browse");
  Json answer;
  for (dbq::Connection* database : dbq::find_dead(caller.databases, filter).databases) {
    dbq::list_dead(*database, filter, 1, true,
                   [&](const Json& fields, std::string_view body) { answer = with_excerpt(fields, body); });
  }
  answer["may_correct"] = dbq::is_administrator(caller.databases.manager(), caller.user);
  return answer;
}

Json replay(Caller& caller) {
  const dbq::DeadFilter filter{
      .queue = caller.required("queue"), .reason = caller.text("reason"), .id = caller.number("id")};
  for (const char* right : {"chg", "put"}) demand_on_origin(caller, *filter.queue, right);
  const auto body = caller.text("body");
  // A corrected message keeps its sender, whom a service may trust.
  if (body) caller.session.demand_administrator();
  return {{"replayed", dbq::replay_dead(caller.databases, filter, {.new_body = body}, caller.session.actor)}};
}

}  // namespace

Calls dead_letter_calls() {
  return {{"dead", dead}, {"letter", letter}, {"replay", replay}};
}

}  // namespace tpmon::console
