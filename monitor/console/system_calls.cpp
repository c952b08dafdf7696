// The monitors, the audit log, and the search for a message.

#include <algorithm>

#include "dbq/membership/monitors.hpp"
#include "dbq/queue/history.hpp"
#include "monitor/console/caller.hpp"

namespace tpmon::console {
namespace {

Json monitors(Caller& caller) {
  caller.session.demand("QMGR", "", "dsp");
  return caller.page({{"monitors", dbq::list_monitors(caller.databases.manager())},
                      {"oldest_snapshot", dbq::oldest_snapshot(caller.databases.manager())}});
}

Json audit(Caller& caller) {
  caller.session.demand("QMGR", "", "dsp");
  const Paging paging = caller.paging();
  return caller.page(paging.cut(from_each_home(caller, "at", Order::latest_first, [&](dbq::Connection& home) {
    Json entries = Json::array();
    dbq::list_audit(home, {caller.text("queue"), caller.words(), caller.queues_with("browse")}, paging.needed(),
                    [&](const Json& row) { entries.push_back(row); });
    std::ranges::reverse(entries.get_ref<Json::array_t&>());
    return entries;
  })));
}

Json search(Caller& caller) {
  constexpr std::int64_t most = 50;
  const dbq::QueueNames among = caller.queues_with("browse");
  Json found = Json::array();
  const auto look_for = [&](const std::string& words) {
    for (const std::string& home : caller.databases.homes()) {
      dbq::find_messages(caller.databases.at(home), words, among, most, [&](Json fields, dbq::Bodies bodies) {
        if (bodies.body) fields["body"] = excerpt_of(*bodies.body, 4 * listed_bytes);
        if (bodies.reply) fields["reply"] = excerpt_of(*bodies.reply, 4 * listed_bytes);
        found.push_back(std::move(fields));
      });
    }
  };
  // A key may have spaces around it, and so may a text that was pasted.
  const std::string typed = caller.text("words").value_or("");
  if (!typed.empty()) look_for(typed);
  if (caller.words().value_or(typed) != typed) look_for(*caller.words());
  return caller.page({{"found", found}, {"most", most}, {"searched", among ? Json(among->size()) : Json()}});
}

}  // namespace

Calls system_calls() {
  return {{"monitors", monitors}, {"audit", audit}, {"search", search}};
}

}  // namespace tpmon::console
