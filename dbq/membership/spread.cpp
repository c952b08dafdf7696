#include "dbq/membership/spread.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace tpmon::dbq {
namespace {

// One pool's queues, by the monitors that can serve it.
using Pool = std::map<MonitorId, std::vector<Holding*>>;

Pool empty_pool(const std::string& name, std::span<const Sharer> monitors) {
  const auto lacks = [&](const Sharer& monitor) { return monitor.lacks.contains(name); };
  const bool all_lack = std::ranges::all_of(monitors, lacks);
  Pool pool;
  for (const Sharer& monitor : monitors) {
    if (all_lack || !lacks(monitor)) pool[monitor.id];
  }
  return pool;
}

}  // namespace

void spread(std::span<Holding> holdings, std::span<const Sharer> monitors) {
  std::map<std::string, Pool> pools;
  std::map<MonitorId, std::size_t> totals;
  const auto load = [&](const Pool::value_type& share) {
    return std::pair(share.second.size(), totals[share.first]);
  };
  const auto give = [&](Pool::value_type& share, Holding& holding) {
    holding.owner = share.first;
    share.second.push_back(&holding);
    ++totals[share.first];
  };

  std::vector<Holding*> orphans;
  for (Holding& holding : holdings) {
    Pool& pool = pools[holding.pool];
    if (pool.empty()) pool = empty_pool(holding.pool, monitors);
    if (const auto share = pool.find(holding.owner); share != pool.end()) {
      give(*share, holding);
    } else {
      orphans.push_back(&holding);
    }
  }
  for (Holding* orphan : orphans) give(*std::ranges::min_element(pools[orphan->pool], {}, load), *orphan);

  // A move evens out its pool, or leaves that as even and evens out the totals. So this ends.
  const auto move_one = [&](Pool& pool, bool for_totals) {
    const auto [least, most] = std::ranges::minmax_element(pool, {}, load);
    const std::size_t lead = most->second.size() - least->second.size();
    if (lead < 2 && !(for_totals && lead == 1 && totals[most->first] >= totals[least->first] + 2)) return false;
    give(*least, *most->second.back());
    most->second.pop_back();
    --totals[most->first];
    return true;
  };
  for (auto& [name, pool] : pools) {
    while (move_one(pool, false)) {
    }
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& [name, pool] : pools) moved = move_one(pool, true) || moved;
  }
}

}  // namespace tpmon::dbq
