#pragma once

// A browser sends a request again by itself if its connection closes before the answer. This gives such a repeat
// the first one's answer, so that one click is one change. It belongs to the loop's thread.

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "monitor/console/http.hpp"

namespace tpmon::console {

class Repeats {
 public:
  // For the first request with this key, returns what its answer must be given to. A repeat gets nothing, and is
  // answered when the first is.
  std::optional<Reply> admit(const std::string& key, const Reply& reply);

 private:
  struct Entry {
    std::optional<Response> answer;
    std::vector<Reply> waiting;
  };
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::deque<std::string> keys_;  // Oldest first.
};

}  // namespace tpmon::console
