#include "monitor/security/throttle.hpp"

#include <algorithm>

namespace tpmon::security {
namespace {

constexpr int free_for_a_pair = 3;
constexpr int free_for_either = 20;
constexpr std::chrono::milliseconds first_delay{250};
constexpr int doublings = 4;
// Each failure costs a hash, so this also bounds the number of records.
constexpr std::chrono::minutes memory{15};
constexpr std::size_t most_known = 100'000;

}  // namespace

Throttle::Time Throttle::turn(const std::string& user, const std::string& address) const {
  const auto of = [&](const Key& key) { return records_.contains(key) ? records_.at(key).not_before : Time{}; };
  const Time own = of({user, address});
  return known_.contains({user, address}) ? own : std::max({own, of({user, ""}), of({"", address})});
}

void Throttle::failed(const std::string& user, const std::string& address, Time now) {
  if (now - swept_ > std::chrono::minutes(1)) {
    std::erase_if(records_, [&](const auto& each) { return now - each.second.last > memory; });
    swept_ = now;
  }
  const auto count = [&](const Key& key, int free) {
    Record& record = records_[key];
    record.last = now;
    if (++record.failures >= free)
      record.not_before = now + first_delay * (1 << std::min(record.failures - free, doublings));
  };
  count({user, address}, free_for_a_pair);
  count({user, ""}, free_for_either);
  count({"", address}, free_for_either);
}

// The failures stay, or the real user's logins would clear the way for a guesser behind the same address.
void Throttle::succeeded(const std::string& user, const std::string& address) {
  if (known_.size() == most_known) known_.clear();
  known_.emplace(user, address);
}

}  // namespace tpmon::security
