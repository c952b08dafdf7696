#pragma once

// An operator's work on the keys of queues that are ordered by key, for the commands and the console alike.

#include "dbq/catalog/held_keys.hpp"
#include "dbq/queue/databases.hpp"

namespace tpmon::admin {

// From every database.
Json gather_held_keys(dbq::Databases& databases, const dbq::KeyFilter& filter);
Json gather_waiting_keys(dbq::Databases& databases, const dbq::KeyFilter& filter);
// Gives each row of dbq.queues `held`: its keys that have been held longest.
void add_held_keys(dbq::Databases& databases, Json& queues, std::int64_t most);
// The same with `waiting`: some of its keys that are waiting to run again.
void add_waiting_keys(dbq::Databases& databases, Json& queues, std::int64_t most);

struct KeyChange {
  dbq::Target target;
  std::string key;
  dbq::Actor actor;
  std::optional<dbq::Seq> seq;  // The head that the operator has looked at.
  std::optional<dbq::SeenHold> seen;
};

// The queue of the target on which the key is held, or else the one that a put with that key goes to.
std::string queue_of_key(dbq::Databases& databases, const dbq::Target& target, const std::string& key);

// Each returns the queue, changed and result of each queue, as change_queues() does.
// With `awaited`, it returns once no transaction can still be running a message of the key.
Json hold_key(dbq::Databases& databases, const KeyChange& change, bool awaited);
Json release_key(dbq::Databases& databases, const KeyChange& change);
Json release_all_keys(dbq::Databases& databases, const dbq::Target& target, bool only_failed,
                      const dbq::Actor& actor);
Json skip_key(dbq::Databases& databases, const KeyChange& change);
Json correct_key(dbq::Databases& databases, const KeyChange& change, std::string_view body);

}  // namespace tpmon::admin
