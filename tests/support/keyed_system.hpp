#pragma once

// A system whose queue A is ordered by key.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {

class KeyedSystem : public System {
 protected:
  KeyedSystem() = default;
  explicit KeyedSystem(Server& server) : System(server) {}

  // Each argument is YAML to add: to the services, to A's group, and at the top.
  void define_keyed(const std::string& service = "", const std::string& group = "", const std::string& top = "") {
    define_probe(service, "ordering: key, " + group, top);
  }

  // A message for each word, whose key is its first letter.
  void put_keyed(const std::string& words, const std::string& queue = "A") {
    sql("SELECT dbq.put_many($1, array_agg(word), array_agg(left(word, 1))) FROM string_to_table($2, ' ') word",
        {queue, words});
  }

  // The first two letters of each effect, by key and then in order.
  static constexpr const char* by_key =
      "SELECT string_agg(left(body, 2), ' ' ORDER BY left(body, 1), n) FROM effect";
  static constexpr const char* held = "SELECT key, held_by, messages, head_seq FROM dbq.held_keys ORDER BY key";
  testing::AssertionResult parked_become(int count) {
    return becomes("SELECT count(*) FROM dbq_store.message WHERE queue_id < 0", std::to_string(count));
  }
};

}  // namespace tpmon::test
