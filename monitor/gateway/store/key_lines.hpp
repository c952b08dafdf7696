#pragma once

// For a queue that is ordered by key: keeps each key to one message at a time among the receivers.

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "dbq/pg/ids.hpp"

namespace tpmon::gateway {

class KeyLines {
 public:
  // The queue is read no further while this many messages stand in line.
  static constexpr std::size_t most_waiting = 1'000'000;

  // Whether the message may go out now. If not, it stands in its key's line.
  bool admit(const std::string& key, dbq::Seq seq);
  // A message has left the queue. Returns the next of its key, which must be read again and admitted.
  std::optional<dbq::Seq> leave(dbq::Seq seq);

  [[nodiscard]] bool is_full() const { return waiting_ >= most_waiting; }
  [[nodiscard]] bool has_line(const std::string& key) const { return lines_.contains(key); }

 private:
  std::unordered_map<std::string, std::deque<dbq::Seq>> lines_;  // The first of each has the key.
  std::unordered_map<dbq::Seq, std::string> key_of_first_;
  std::size_t waiting_ = 0;
};

}  // namespace tpmon::gateway
