#include "monitor/console/caller.hpp"

#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"
#include "dbq/membership/monitors.hpp"
#include "dbq/queue/dead_letters.hpp"
#include "dbq/queue/getter.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/admin/queue_control.hpp"

namespace tpmon::console {
namespace {

using std::chrono::minutes;

std::int64_t count_dead(Caller& caller, const dbq::DeadFilter& filter) {
  std::int64_t count = 0;
  for (const Json& kind : caller.visible(dbq::find_dead(caller.databases, filter).summary))
    count += kind["count"].get<std::int64_t>();
  return count;
}

Json queues(Caller& caller) {
  constexpr std::size_t most_shown = 200;
  Json rows = caller.visible(admin::gather_queues(caller.databases));
  caller.charts.add_rates(rows);
  admin::sort_by_urgency(rows);
  const std::string filter = upper_case(caller.text("filter").value_or(""));
  std::vector<std::string> names;
  std::int64_t waiting = 0;
  std::int64_t troubled = 0;
  std::int64_t matching = 0;
  Json shown = Json::array();
  for (Json& row : rows) {
    const std::string name = row["queue"];
    if (row["forward_to"].is_null()) names.push_back(name);
    waiting += row["depth"].get<std::int64_t>();
    troubled += admin::is_well(row) ? 0 : 1;
    const std::string words = name + " " + (row["group"].is_null() ? "" : row["group"].get<std::string>());
    if (upper_case(words).find(filter) == std::string::npos) continue;
    ++matching;
    if (shown.size() == most_shown) continue;
    row["points"] = caller.charts.points({name}, minutes(2));
    shown.push_back(std::move(row));
  }
  return {{"totals",
           {{"queues", names.size()},
            {"waiting", waiting},
            {"troubled", troubled},
            {"dead_letters", count_dead(caller, {})}}},
          {"points", caller.charts.points(names, minutes(30))},
          {"matching", matching},
          {"queues", std::move(shown)}};
}

Json queue(Caller& caller) {
  const std::string name = caller.required("queue");
  Json rows = caller.visible(admin::gather_queues(caller.databases, {dbq::Target{name}}));
  if (rows.empty()) throw Error(Reason::unknown_queue, "there is no queue " + name + " that you may see");
  caller.charts.add_rates(rows);
  Json answer{{"queue", rows[0]},
              {"in_transit", Json(rows.begin() + 1, rows.end())},
              {"points", caller.charts.points({name}, minutes(30))},
              {"rights", Json::array()},
              {"dead_letters", count_dead(caller, {name})},
              {"head", nullptr}};
  // A key is part of a message, so it is shown to those who may see messages or change the queue.
  const bool sees_keys = caller.session.may("QUEUE", name, "browse") || caller.session.may("QUEUE", name, "chg");
  answer["held"] = sees_keys && rows[0]["held_keys"] > 0
                       ? admin::gather_held_keys(caller.databases, {.target = dbq::Target{name}, .most = 100})
                       : Json::array();
  for (const char* right : {"chg", "get", "put", "browse"}) {
    if (caller.session.may("QUEUE", name, right)) answer["rights"].push_back(right);
  }
  if (caller.session.may("QUEUE", name, "browse") && rows[0]["depth"] > 0) {
    dbq::Connection& home = caller.databases.at(caller.databases.home_of({name}));
    const dbq::Shown keep = [&](const Json& fields, std::string_view body) {
      answer["head"] = with_excerpt(fields, body);
    };
    const bool by_number = rows[0]["ordering"] == "key" && !rows[0]["head_seq"].is_null();
    by_number ? dbq::show_message(home, name, rows[0]["head_seq"], keep) : dbq::browse(home, name, 1, keep);
  }
  return answer;
}

Json change(Caller& caller, admin::QueueChange how) {
  const std::string name = caller.required("queue");
  caller.session.demand("QUEUE", name, "chg");
  // The page shows a transaction that is still in flight, and a request should not hang on one.
  how.awaits_reader = false;
  return admin::change_queues(caller.databases, {name}, how);
}

// The number keeps a second click, or a second operator, from skipping a message that nobody has looked at.
Json skip(Caller& caller) {
  caller.session.demand("QUEUE", caller.required("queue"), "get");
  const auto seq = caller.number("seq");
  if (!seq) throw Error(Reason::usage, "seq is needed");
  return change(caller, admin::skipping("one", seq, caller.session.actor));
}

Json monitors(Caller& caller) {
  caller.session.demand("QMGR", "", "dsp");
  return {{"monitors", dbq::list_monitors(caller.databases.manager())},
          {"oldest_snapshot", dbq::oldest_snapshot(caller.databases.manager())}};
}

Json audit(Caller& caller) {
  caller.session.demand("QMGR", "", "dsp");
  return admin::gather_audit(caller.databases, caller.text("queue"), 200);
}

}  // namespace

Calls queue_calls() {
  return {{"queues", queues},
          {"queue", queue},
          {"skip", skip},
          {"monitors", monitors},
          {"audit", audit},
          {"stop", [](Caller& caller) { return change(caller, admin::stopping(caller.session.actor)); }},
          {"resume", [](Caller& caller) { return change(caller, admin::resuming(caller.session.actor)); }},
          {"inhibit", [](Caller& caller) { return change(caller, admin::inhibiting(true, caller.session.actor)); }},
          {"allow", [](Caller& caller) { return change(caller, admin::inhibiting(false, caller.session.actor)); }}};
}

}  // namespace tpmon::console
