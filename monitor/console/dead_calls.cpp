#include "monitor/console/caller.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/load/jobs.hpp"
#include "dbq/queue/dead_letters.hpp"

namespace tpmon::console {
namespace {

// What +dsp shows of a letter. The rest is a part of the message.
Json without_message(const Json& fields) {
  Json shown;
  for (const char* name : {"id", "queue", "reason", "error", "at", "seq", "job", "record"})
    shown[name] = fields[name];
  return shown;
}

Json dead(Caller& caller) {
  const Paging paging = caller.paging();
  // A search would tell of keys and dedup ids.
  const char* right = caller.words() ? "browse" : "dsp";
  const dbq::DeadFilter filter{.queue = caller.text("queue"),
                               .job = caller.text("job"),
                               .reason = caller.text("reason"),
                               .among = caller.queues_with(right),
                               .words = caller.words()};
  if (filter.queue) caller.demand(*filter.queue, {right});
  const dbq::FoundDead found = dbq::find_dead(caller.databases, filter);
  Json letters = Json::array();
  for (dbq::Connection* database : found.databases) {
    dbq::list_dead(*database, filter, paging.needed() - std::ssize(letters), false,
                   [&](const Json& fields, std::string_view /*body*/) {
                     letters.push_back(std::ssize(letters) < paging.from ? Json() : fields);
                   });
  }
  Json answer = paging.cut(std::move(letters));
  answer["count"] = found.count;
  answer["kinds"] = Paging().cut(found.summary);
  answer["rights"] = caller.rights_on(answer["kinds"]["rows"]);
  answer["rights"].update(caller.rights_on(answer["rows"]));
  for (Json& letter : answer["rows"]) {
    if (!letter["queue"].is_string() ||
        std::ranges::count(answer["rights"][letter["queue"].get<std::string>()], "browse") == 0)
      letter = without_message(letter);
  }
  return caller.page(std::move(answer));
}

Json letter(Caller& caller) {
  const dbq::DeadFilter filter{.queue = caller.required("queue"), .id = caller.number("id").value_or(0)};
  const bool browses = caller.may(*filter.queue, "browse");
  if (!browses) caller.demand(*filter.queue, {"dsp"});
  Json found;
  for (dbq::Connection* database : dbq::find_dead(caller.databases, filter).databases) {
    dbq::list_dead(*database, filter, 1, browses, [&](const Json& fields, std::string_view body) {
      found = browses ? with_excerpt(fields, body) : without_message(fields);
    });
  }
  if (found.is_null()) throw Error(Reason::refused, fmt::format("there is no dead letter {}", *filter.id));
  return caller.page({{"letter", found}, {"rights", caller.rights_on(Json::array({found}))}});
}

// One letter, or all of a kind. With `count` and `last_at`, only if they are still those that the user was shown.
dbq::DeadFilter letters_to_change(Caller& caller, Caller::Rights rights) {
  dbq::DeadFilter filter{.queue = caller.required("queue"),
                         .job = caller.text("job"),
                         .reason = caller.text("reason"),
                         .id = caller.number("id")};
  caller.demand(*filter.queue, rights);
  if (const auto shown = caller.number("count")) {
    const dbq::FoundDead found = dbq::find_dead(caller.databases, filter);
    const std::int64_t count = found.count;
    const auto is_newer = [&](const Json& kind) {
      return parse_time(kind["last_at"]) > parse_time(caller.required("last_at"));
    };
    if (count == *shown && caller.text("last_at") && std::ranges::any_of(found.summary, is_newer))
      throw Error(Reason::refused, "a new dead letter has come since these were shown",
                  "Nothing was changed. Look at them again.");
    if (count != *shown)
      throw Error(Reason::refused,
                  fmt::format("there are now {}, and not {}", counted(count, "such dead letter"), *shown),
                  "Nothing was changed. Look at them again.");
  }
  return filter;
}

Json replay(Caller& caller) {
  const dbq::DeadFilter filter = letters_to_change(caller, {"chg", "put"});
  const auto before = dbq::late_replays(caller.databases);
  Json answer{{"replayed", dbq::replay_dead(caller.databases, filter, {.new_body = caller.correction()},
                                            caller.session.actor)}};
  if (dbq::late_replays(caller.databases) != before) answer["late"] = true;
  return answer;
}

Json discard(Caller& caller) {
  const dbq::DeadFilter filter = letters_to_change(caller, {"chg", "get"});
  if (!filter.id && !caller.number("count")) throw Error(Reason::usage, "id or count is needed");
  return {{"discarded", dbq::purge_dead(caller.databases, filter, caller.session.actor, caller.text("last_at"))}};
}

}  // namespace

Calls dead_letter_calls() {
  return {{"dead", dead}, {"letter", letter}, {"replay", replay}, {"discard", discard}};
}

}  // namespace tpmon::console
