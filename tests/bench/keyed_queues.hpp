#pragma once

// Queues that keep each key's order: tpmon's, graphile-worker's named queues, and a table that is searched for each
// key's head.

#include "trial.hpp"

namespace bench {

// Its service is serve_by_key().
class KeyedQueue {
 public:
  virtual ~KeyedQueue() = default;

  // A statement that puts the rows of a query with the columns `key` and `body`, in order.
  [[nodiscard]] virtual std::string put(const std::string& rows) const = 0;
  // While it is stopped: each key of what has been put so far has failed, and waits for a day.
  virtual void fail_every_key() = 0;
  virtual void start() = 0;
  virtual void stop() = 0;
};

struct KeyedEntrant {
  std::string name;
  std::function<std::unique_ptr<KeyedQueue>(Trial&, int transactions, int batch)> make;
};

extern const std::vector<KeyedEntrant> keyed_entrants;  // tpmon is the first.

}  // namespace bench
