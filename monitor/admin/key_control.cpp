#include "monitor/admin/key_control.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "monitor/admin/queue_control.hpp"

namespace tpmon::admin {
namespace {

template <class List>
Json from_each_home(dbq::Databases& databases, const dbq::KeyFilter& filter, List list) {
  Json rows = Json::array();
  for (const std::string& home : databases.homes())
    list(databases.at(home), filter, [&](const Json& row) { rows.push_back(row); });
  return rows;
}

// A role may see a queue and not its keys, which are parts of messages.
template <class Gather>
Json keys_if_shown(Gather gather, dbq::Databases& databases, const std::string& queue, std::int64_t most) try {
  return gather(databases, {.target = dbq::Target{queue}, .most = most});
} catch (const Error& error) {
  if (error.sqlstate() != sqlstate_of("not_authorized")) throw;
  return Json::array();
}

QueueChange unless_hold_changed(const KeyChange& change, QueueChange how) {
  if (!change.seen) return how;
  how.make = [&change, make = how.make](dbq::Connection& database, const std::string& queue) {
    dbq::check_same_hold(database, queue, change.key, *change.seen);
    return make(database, queue);
  };
  return how;
}

// A transaction that began before an operator's hold may still be running the head.
Json change_head(dbq::Databases& databases, const KeyChange& change, const QueueChange& how) {
  const dbq::Target queue{queue_of_key(databases, change.target, change.key)};
  for (const Json& held : gather_held_keys(databases, {queue, change.key})) {
    if (held["held_by"] == "operator") dbq::await_transactions(databases.at(databases.home_of(queue)), queue.name);
  }
  return change_queues(databases, queue, unless_hold_changed(change, how));
}

}  // namespace

Json gather_held_keys(dbq::Databases& databases, const dbq::KeyFilter& filter) {
  return from_each_home(databases, filter, dbq::list_held_keys);
}

Json gather_waiting_keys(dbq::Databases& databases, const dbq::KeyFilter& filter) {
  return from_each_home(databases, filter, dbq::list_waiting_keys);
}

void add_held_keys(dbq::Databases& databases, Json& queues, std::int64_t most) {
  for (Json& row : queues)
    row["held"] =
        row["held_keys"] > 0 ? keys_if_shown(gather_held_keys, databases, row["queue"], most) : Json::array();
}

void add_waiting_keys(dbq::Databases& databases, Json& queues, std::int64_t most) {
  for (Json& row : queues) {
    row["waiting"] = row["ordering"] == "key" && row["depth"] > 0
                         ? keys_if_shown(gather_waiting_keys, databases, row["queue"], most)
                         : Json::array();
  }
}

std::string queue_of_key(dbq::Databases& databases, const dbq::Target& target, const std::string& key) {
  // This throws if the name is unknown.
  databases.home_of(target);
  if (!target.is_group) return target.name;
  std::string own = dbq::queue_for_key(databases.manager(), target, key);
  const Json held = gather_held_keys(databases, {target, key});
  if (held.empty() || std::ranges::any_of(held, [&](const Json& row) { return row["queue"] == own; })) return own;
  return held.front()["queue"];
}

Json hold_key(dbq::Databases& databases, const KeyChange& change, bool awaited) {
  databases.home_of(change.target);
  // A put to the queue's group may choose another queue for the key, and must not get past the hold.
  std::vector<std::string> queues;
  if (!change.target.is_group) queues.push_back(change.target.name);
  const std::string chosen = dbq::queue_for_key(databases.manager(), change.target, change.key);
  if (!chosen.empty() && std::ranges::count(queues, chosen) == 0) queues.push_back(chosen);
  const std::string key = "key " + printable(change.key);
  const QueueChange hold{[&](dbq::Connection& database, const std::string& name) {
                           const bool held = dbq::hold_key(database, name, change.key, change.actor);
                           return held ? std::optional(key + " is held") : std::nullopt;
                         },
                         key + " was already held"};
  Json results = Json::array();
  for (const std::string& queue : queues)
    std::ranges::move(change_queues(databases, {queue}, hold), std::back_inserter(results));
  for (const std::string& queue : queues) {
    if (awaited) dbq::await_transactions(databases.at(databases.home_of({queue})), queue);
  }
  return results;
}

Json release_key(dbq::Databases& databases, const KeyChange& change) {
  const std::string key = "key " + printable(change.key);
  std::set<std::string> queues{queue_of_key(databases, change.target, change.key)};
  for (const Json& held : gather_held_keys(databases, {change.target, change.key}))
    queues.insert(held["queue"].get<std::string>());
  const QueueChange release{[&](dbq::Connection& database, const std::string& queue) {
                              const bool held = dbq::release_key(database, queue, change.key, change.actor);
                              return held ? std::optional(key + " is released") : std::nullopt;
                            },
                            key + " was not held"};
  Json results = Json::array();
  for (const std::string& queue : queues)
    std::ranges::move(change_queues(databases, {queue}, unless_hold_changed(change, release)),
                      std::back_inserter(results));
  return results;
}

Json release_all_keys(dbq::Databases& databases, const dbq::Target& target, bool only_failed,
                      const dbq::Actor& actor) {
  return change_queues(databases, target,
                       {[&](dbq::Connection& database, const std::string& queue) {
                          const std::int64_t released = dbq::release_keys(database, queue, only_failed, actor);
                          return released > 0 ? std::optional(counted(released, "key") + " released")
                                              : std::nullopt;
                        },
                        "no key was held"});
}

Json skip_key(dbq::Databases& databases, const KeyChange& change) {
  return change_head(databases, change, {[&](dbq::Connection& database, const std::string& queue) {
                       return fmt::format("message {} is now a dead letter, and key {} is released",
                                          dbq::skip_key(database, queue, change.key, change.seq, change.actor),
                                          printable(change.key));
                     }});
}

Json correct_key(dbq::Databases& databases, const KeyChange& change, std::string_view body) {
  return change_head(databases, change, {[&](dbq::Connection& database, const std::string& queue) {
                       return fmt::format(
                           "message {} has the new body, and key {} is released",
                           dbq::correct_key(database, queue, change.key, change.seq, body, change.actor),
                           printable(change.key));
                     }});
}

}  // namespace tpmon::admin
