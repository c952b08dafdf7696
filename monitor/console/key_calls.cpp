#include "monitor/console/caller.hpp"

#include "dbq/queue/getter.hpp"
#include "monitor/admin/key_control.hpp"

namespace tpmon::console {
namespace {

admin::KeyChange key_change(Caller& caller) {
  const std::string queue = caller.required("queue");
  caller.demand(queue, {"chg"});
  admin::KeyChange change{{queue}, caller.required("key"), caller.session.actor, caller.number("seq")};
  if (const auto held_at = caller.text("held_at")) change.seen = {*held_at, caller.required("cause")};
  return change;
}

// The number keeps a second click, or a second operator, from changing a message that nobody has looked at.
admin::KeyChange head_change(Caller& caller) {
  admin::KeyChange change = key_change(caller);
  if (!change.seq) throw Error(Reason::usage, "seq is needed");
  return change;
}

Json key_head(Caller& caller) {
  const dbq::Target queue{caller.required("queue")};
  caller.demand(queue.name, {"browse"});
  Json head;
  dbq::show_message(caller.databases.at(caller.databases.home_of(queue)), queue.name,
                    caller.number("seq").value_or(0),
                    [&](const Json& fields, std::string_view body) { head = with_excerpt(fields, body); });
  if (head.is_null()) throw Error(Reason::refused, "that message is no longer on its queue");
  return head;
}

Json release_key(Caller& caller) {
  const auto body = caller.correction();
  if (!body) return admin::release_key(caller.databases, key_change(caller));
  return admin::correct_key(caller.databases, head_change(caller), *body);
}

Json skip_key(Caller& caller) {
  caller.demand(caller.required("queue"), {"get"});
  return admin::skip_key(caller.databases, head_change(caller));
}

}  // namespace

Calls key_calls() {
  return {{"key_head", key_head},
          {"hold_key", [](Caller& caller) { return admin::hold_key(caller.databases, key_change(caller), false); }},
          {"release_key", release_key},
          {"skip_key", skip_key}};
}

}  // namespace tpmon::console
