// Which of the gateway's threads a client's work gets, and how much of it goes into one commit.

#include "monitor/gateway/store/backlog.hpp"

#include <gtest/gtest.h>

namespace tpmon::test {
namespace {

using gateway::Pace;

// A letter for each job: a put, a large put, a publication or a call.
gateway::Backlog backlog_of(std::string_view jobs, std::size_t fan_out) {
  gateway::Backlog backlog;
  backlog.fan_out = fan_out;
  for (const char job : jobs) {
    if (job == 'c') {
      backlog.jobs.emplace_back(gateway::Call{});
    } else {
      backlog.jobs.emplace_back(
          gateway::Work{.puts = {{job == 't' ? "topic://a" : "Q", std::string(job == 'L' ? 200'000 : 1, 'x')}}});
    }
  }
  return backlog;
}

TEST(BacklogTables, ACommitTakesWhatSuitsItsFirstWork_UpToItsRoom) {
  const std::vector<std::tuple<std::string, std::size_t, Pace, std::size_t>> rows{
      {"ppp", 1, Pace::shared, 3},  {"ppt", 1, Pace::shared, 2},     {"pLp", 1, Pace::shared, 1},
      {"ppcp", 1, Pace::shared, 2}, {"tptL", 1, Pace::small, 3},     {"Lpt", 1, Pace::large, 3},
      {"LLLL", 1, Pace::large, 3},  {"tttttt", 300, Pace::large, 4}, {"tt", 5'000, Pace::large, 1}};
  for (const auto& [jobs, fan_out, pace, count] : rows) {
    gateway::Backlog backlog = backlog_of(jobs, fan_out);
    EXPECT_EQ(backlog.pace(), pace) << jobs;
    std::vector<gateway::Work> works;
    backlog.take_works(works, {1'000, 500'000});
    EXPECT_EQ(works.size(), count) << jobs;
  }
}

TEST(BacklogTables, AfterALock_OneWorkGoesAlone_AndAfterAnUnknownOutcomeNoPutDoes) {
  gateway::Backlog backlog = backlog_of("pp", 1);
  backlog.lock_waits = 1;
  backlog.broken = Refusal{MqReason::connection_broken};
  EXPECT_EQ(backlog.pace(), Pace::waiting);
  std::vector<gateway::Work> works;
  backlog.take_works(works, {1'000, 500'000});
  ASSERT_EQ(works.size(), 1U);
  EXPECT_TRUE(gateway::is_unknown(works[0].refusal));
}

}  // namespace
}  // namespace tpmon::test
