#include "monitor/console/caller.hpp"

#include "base/text.hpp"
#include "dbq/queue/dead_letters.hpp"
#include "dbq/queue/getter.hpp"
#include "monitor/admin/key_control.hpp"
#include "monitor/admin/queue_control.hpp"

namespace tpmon::console {
namespace {

using std::chrono::minutes;

Json queues(Caller& caller) {
  Json rows = caller.visible(admin::gather_queues(caller.databases));
  caller.charts.add_rates(rows);
  const std::string words = upper_case(caller.words().value_or(""));
  const auto instance = caller.number("instance");
  std::vector<std::string> names;
  std::int64_t waiting = 0;
  Json troubled = Json::array();
  Json matching = Json::array();
  for (Json& row : rows) {
    const std::string name = row["queue"];
    if (row["forward_to"].is_null()) names.push_back(name);
    waiting += row["depth"].get<std::int64_t>();
    if (!admin::is_well(row)) troubled.push_back(row);
    const std::string own_words = name + " " + (row["group"].is_null() ? "" : row["group"].get<std::string>());
    if (upper_case(own_words).find(words) != std::string::npos && (!instance || row["instance"] == *instance))
      matching.push_back(std::move(row));
  }
  Json answer = caller.paging().cut(std::move(matching));
  for (Json& row : answer["rows"]) row["points"] = caller.charts.points({row["queue"]}, minutes(2));
  answer["totals"] = {
      {"queues", names.size()},
      {"waiting", waiting},
      {"troubled", troubled.size()},
      {"dead_letters", dbq::find_dead(caller.databases, {.among = caller.queues_with("dsp")}).count}};
  answer["troubled"] = Paging().cut(std::move(troubled))["rows"];
  answer["points"] = caller.charts.points(names, minutes(30));
  return caller.page(std::move(answer));
}

Json head_of(Caller& caller, const Json& queue) {
  Json head;
  if (queue["head_seq"].is_null()) return head;
  dbq::show_message(caller.databases.at(caller.databases.home_of({queue["queue"]})), queue["queue"],
                    queue["head_seq"],
                    [&](const Json& fields, std::string_view body) { head = with_excerpt(fields, body); });
  return head;
}

Json queue(Caller& caller) {
  const std::string name = caller.required("queue");
  if (!caller.may(name, "dsp"))
    throw Error(Reason::unknown_queue, "there is no queue " + name + " on which you have +dsp");
  Json rows = admin::gather_queues(caller.databases, {dbq::Target{name}});
  if (rows.empty()) throw Error(Reason::unknown_queue, "there is no queue " + name);
  caller.charts.add_rates(rows);
  const Json rights = caller.rights_on(rows);
  const bool browses = std::ranges::count(rights[name], "browse") > 0;
  // A key is part of a message, so it is shown to those who may see messages or change the queue.
  const bool shows_keys = (browses || std::ranges::count(rights[name], "chg") > 0) && rows[0]["held_keys"] > 0;
  const Paging paging = caller.paging();
  const dbq::KeyFilter keys{.target = dbq::Target{name}, .key = caller.words(), .most = paging.needed()};
  return caller.page(
      {{"queue", rows[0]},
       {"in_transit", Json(rows.begin() + 1, rows.end())},
       {"points", caller.charts.points({name}, minutes(30))},
       {"rights", rights},
       {"dead_letters", dbq::find_dead(caller.databases, {name}).count},
       {"head", browses ? head_of(caller, rows[0]) : Json()},
       {"held", paging.cut(shows_keys ? admin::gather_held_keys(caller.databases, keys) : Json::array())}});
}

Json change(Caller& caller, admin::QueueChange how) {
  const std::string name = caller.required("queue");
  caller.demand(name, {"chg"});
  // The page shows a transaction that is still in flight, and a request should not hang on one.
  how.awaits_reader = false;
  return admin::change_queues(caller.databases, {name}, how);
}

// The number keeps a second click, or a second operator, from skipping a message that nobody has looked at.
Json skip(Caller& caller) {
  caller.demand(caller.required("queue"), {"get"});
  const auto seq = caller.number("seq");
  if (!seq) throw Error(Reason::usage, "seq is needed");
  return change(caller, admin::skipping("one", seq, caller.session.actor));
}

}  // namespace

Calls queue_calls() {
  return {{"queues", queues},
          {"queue", queue},
          {"skip", skip},
          {"stop", [](Caller& caller) { return change(caller, admin::stopping(caller.session.actor)); }},
          {"resume", [](Caller& caller) { return change(caller, admin::resuming(caller.session.actor)); }},
          {"inhibit", [](Caller& caller) { return change(caller, admin::inhibiting(true, caller.session.actor)); }},
          {"allow", [](Caller& caller) { return change(caller, admin::inhibiting(false, caller.session.actor)); }}};
}

}  // namespace tpmon::console
