#pragma once

// A multicast subscriber hears the whole group, and chooses for itself. dbq_store.parse_filter() has the same
// rules.

#include <algorithm>

#include "base/text.hpp"

namespace tpmon::multicast {

inline bool fits(const std::string& filter, const std::string& topic) {
  if (topic.empty() || topic.size() > 1024) return false;
  const std::vector<std::string> levels = split(topic, '/');
  // Whether the filter so far can cover the first n levels.
  std::vector<bool> covers(levels.size() + 1);
  covers[0] = true;
  for (const std::string& wanted : split(filter, '/')) {
    if (wanted == "#") {
      std::fill(std::find(covers.begin(), covers.end(), true), covers.end(), true);
      continue;
    }
    for (std::size_t n = levels.size(); n > 0; --n)
      covers[n] = covers[n - 1] && (wanted == "+" || wanted == levels[n - 1]);
    covers[0] = false;
  }
  return covers.back();
}

}  // namespace tpmon::multicast
