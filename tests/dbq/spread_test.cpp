#include "dbq/membership/spread.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

namespace tpmon::dbq {
namespace {

// A letter of `pools` for each queue; a digit of `owners` for its monitor, 0 for none.
std::string spread_of(const std::string& pools, std::string owners, const std::vector<Sharer>& monitors) {
  std::vector<Holding> holdings;
  holdings.reserve(pools.size());
  for (std::size_t i = 0; i < pools.size(); ++i) {
    holdings.push_back({QueueId{static_cast<int>(i)}, {pools[i]}, MonitorId{owners[i] - '0'}});
  }
  spread(holdings, monitors);
  for (std::size_t i = 0; i < pools.size(); ++i)
    owners[i] = static_cast<char>('0' + static_cast<int>(holdings[i].owner));
  return owners;
}

const Sharer one{MonitorId{1}, {}};
const Sharer two{MonitorId{2}, {}};
const Sharer three{MonitorId{3}, {}};

TEST(Spread, AMonitorThatJoins_TakesItsShareOfEachPool) {
  EXPECT_EQ(spread_of("aaaabb", "111111", {one, two}), "112212");
  EXPECT_EQ(spread_of("abcd", "1111", {one, two}), "2211");
}

TEST(Spread, WhenAMonitorLeaves_OnlyItsQueuesMove) {
  EXPECT_EQ(spread_of("abcdef", "123123", {one, two}), "121122");
}

TEST(Spread, AMonitorThatLacksAPoolsCode_GetsItOnlyIfAllDo) {
  const Sharer lacking{MonitorId{2}, {"a"}};
  EXPECT_EQ(spread_of("aabb", "2200", {one, lacking}), "1121");
  EXPECT_EQ(spread_of("aa", "00", {lacking}), "22");
}

TEST(Spread, FromAnyStart_ItEndsEvenAndThenStaysPut) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string pools;
    std::string owners;
    for (auto queues = random() % 30; queues > 0; --queues) {
      pools += static_cast<char>('a' + random() % 6);
      owners += static_cast<char>('0' + random() % 5);
    }
    const std::string result = spread_of(pools, owners, {one, two, three});
    std::map<char, std::array<int, 3>> counts;
    for (std::size_t i = 0; i < pools.size(); ++i) {
      ++counts[pools[i]].at(result[i] - '1');
      ++counts['*'].at(result[i] - '1');
    }
    for (const auto& [pool, shares] : counts) {
      ASSERT_LE(std::ranges::max(shares) - std::ranges::min(shares), 1) << pools << " " << owners << " " << pool;
    }
    ASSERT_EQ(spread_of(pools, result, {one, two, three}), result);
  }
}

}  // namespace
}  // namespace tpmon::dbq
