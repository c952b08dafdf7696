// Delayed messages and schedules.

#include <algorithm>

#include "dbq/catalog/timers.hpp"
#include "monitor/console/caller.hpp"

namespace tpmon::console {
namespace {

Json delayed(Caller& caller) {
  const Paging paging = caller.paging();
  dbq::DelayedFilter filter{
      .job = caller.text("job"), .id = caller.number("id"), .among = caller.queues_with("browse")};
  if (const auto queue = caller.text("queue")) {
    caller.demand(*queue, {"browse"});
    filter.target = dbq::Target{*queue};
  }
  Json answer = paging.cut(from_each_home(caller, "due_at", Order::soonest_first, [&](dbq::Connection& home) {
    Json rows = Json::array();
    dbq::list_delayed(home, filter, paging.needed(), [&](const Json& fields, std::string_view body) {
      rows.push_back(with_excerpt(fields, body, listed_bytes));
    });
    return rows;
  }));
  answer["rights"] = caller.rights_on(answer["rows"]);
  return caller.page(std::move(answer));
}

Json cancel_delayed(Caller& caller) {
  const dbq::DelayedFilter filter{.target = dbq::Target{caller.required("queue")},
                                  .id = caller.number("id").value_or(0)};
  caller.demand(filter.target->name, {"chg", "get"});
  for (const std::string& home : caller.databases.homes()) {
    if (dbq::cancel_delayed(caller.databases.at(home), filter, caller.session.actor) > 0) return {{"cancelled", 1}};
  }
  throw Error(Reason::refused, "that message is no longer delayed, so nothing was cancelled",
              "It may have come due. Search for its id.");
}

Json schedules(Caller& caller) {
  const Json rows = caller.visible(dbq::list_schedules(caller.databases.manager()));
  return caller.page({{"rows", rows}, {"rights", caller.rights_on(rows)}});
}

// The name of the one that the call is about, if the user may change it.
std::string schedule_to_change(Caller& caller) {
  std::string name = caller.required("schedule");
  const Json rows = dbq::list_schedules(caller.databases.manager());
  const auto found = std::ranges::find_if(rows, [&](const Json& row) { return row["name"] == name; });
  if (found == rows.end()) throw Error(Reason::unknown_queue, "there is no schedule " + name);
  caller.demand((*found)["queue"], {"chg", "put"});
  return name;
}

Json run_schedule(Caller& caller) {
  dbq::run_schedule(caller.databases.manager(), schedule_to_change(caller), caller.session.actor);
  return Json::object();
}

Json set_paused(Caller& caller, bool paused) {
  return {{"changed", dbq::pause_schedule(caller.databases.manager(), schedule_to_change(caller), paused,
                                          caller.session.actor)}};
}

}  // namespace

Calls time_calls() {
  return {{"delayed", delayed},
          {"cancel_delayed", cancel_delayed},
          {"schedules", schedules},
          {"run_schedule", run_schedule},
          {"pause_schedule", [](Caller& caller) { return set_paused(caller, true); }},
          {"resume_schedule", [](Caller& caller) { return set_paused(caller, false); }}};
}

}  // namespace tpmon::console
