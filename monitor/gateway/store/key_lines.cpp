#include "monitor/gateway/store/key_lines.hpp"

namespace tpmon::gateway {

bool KeyLines::admit(const std::string& key, dbq::Seq seq) {
  if (key_of_first_.contains(seq)) return true;
  std::deque<dbq::Seq>& line = lines_[key];
  line.push_back(seq);
  if (line.size() > 1) {
    ++waiting_;
    return false;
  }
  key_of_first_[seq] = key;
  return true;
}

std::optional<dbq::Seq> KeyLines::leave(dbq::Seq seq) {
  auto first = key_of_first_.extract(seq);
  if (!first) return std::nullopt;
  const auto line = lines_.find(first.mapped());
  line->second.pop_front();
  if (line->second.empty()) {
    lines_.erase(line);
    return std::nullopt;
  }
  --waiting_;
  first.key() = line->second.front();
  key_of_first_.insert(std::move(first));
  return line->second.front();
}

}  // namespace tpmon::gateway
