#include "monitor/console/repeats.hpp"

#include <utility>

namespace tpmon::console {

std::optional<Reply> Repeats::admit(const std::string& key, const Reply& reply) {
  constexpr std::size_t most_remembered = 1000;
  if (const auto known = entries_.find(key); known != entries_.end()) {
    Entry& first = *known->second;
    first.answer ? reply(*first.answer) : first.waiting.push_back(reply);
    return std::nullopt;
  }
  const auto entry = entries_[key] = std::make_shared<Entry>(Entry{.waiting = {reply}});
  keys_.push_back(key);
  if (keys_.size() > most_remembered) {
    entries_.erase(keys_.front());
    keys_.pop_front();
  }
  return [entry](const Response& answer) {
    constexpr std::size_t longest_kept = 16 << 10;
    entry->answer =
        answer.body.size() <= longest_kept ? answer : Response{409, "That request has been answered already.\n"};
    for (const Reply& each : std::exchange(entry->waiting, {})) each(answer);
  };
}

}  // namespace tpmon::console
