// Which lane a free thread gets. No thread waits here: each case asks only for turns that are due.

#include "monitor/worker/scheduler.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace tpmon::test {
namespace {

using worker::CrashIsolation;
using Next = worker::TurnEnd::Next;

class IdleService : public services::Service {
 public:
  explicit IdleService(bool is_exclusive) : exclusive_(is_exclusive) {}
  void run(services::Transaction& /*transaction*/) const override {}
  [[nodiscard]] bool exclusive() const override { return exclusive_; }

 private:
  bool exclusive_;
};

struct LanePlan {
  std::string service;
  int priority = 0;
  definitions::Order order = definitions::Order::rotation;
  std::optional<int> max_transactions;
  bool exclusive = false;
};

// Lanes are numbered from 1, and are ready from the start.
class Scheduled {
 public:
  explicit Scheduled(const std::vector<LanePlan>& lanes, std::size_t room = 100) : scheduler(room, {}) {
    int number = 0;
    for (const LanePlan& lane : lanes) {
      worker::Plan plan{.service = std::make_shared<IdleService>(lane.exclusive)};
      plan.queue.priority = lane.priority;
      plan.queue.service.name = lane.service;
      plan.queue.service.order = lane.order;
      plan.queue.service.max_transactions = lane.max_transactions;
      scheduler.set_plan({0, dbq::QueueId{++number}}, std::make_shared<worker::Plan>(plan));
    }
  }

  // The lanes that any number of free threads would take.
  std::string begin_all() {
    std::string begun;
    while (has_runnable()) {
      const auto turn = scheduler.begin_turn();
      if (!turn) break;
      begun += std::to_string(static_cast<int>(turns_.emplace_back(*turn).lane.id));
    }
    return begun;
  }
  void end_oldest(const worker::TurnEnd& end) {
    scheduler.end_turn(turns_.front(), end);
    turns_.pop_front();
  }
  dbq::Starved waiting() { return scheduler.starved_lanes(0, {}); }

  worker::Scheduler scheduler;

 private:
  bool has_runnable() {
    return std::ranges::any_of(waiting(), [](const auto& lane) { return lane.second == dbq::WaitsFor::thread; });
  }

  std::deque<worker::Scheduler::Turn> turns_;
};

TEST(SchedulerTables, FreeThreads_TakeLanesInOrderAndWithinLimits) {
  constexpr auto ranked = definitions::Order::priority;
  const std::vector<std::tuple<std::vector<LanePlan>, std::string, std::optional<dbq::WaitsFor>>> rows{
      {{{"a", 9}, {"a", 1}, {"b"}}, "123", std::nullopt},
      {{{"a", 9, ranked}, {"a", 1, ranked}, {"a", 5, ranked}}, "231", std::nullopt},
      {{{.service = "a", .max_transactions = 1}, {.service = "a", .max_transactions = 1}, {"b"}},
       "13",
       dbq::WaitsFor::max_transactions},
      {{{.service = "a", .exclusive = true}, {.service = "b", .exclusive = true}, {"c"}},
       "13",
       dbq::WaitsFor::cobol}};
  for (const auto& [lanes, begun, rest_wait_for] : rows) {
    Scheduled scheduled(lanes);
    EXPECT_EQ(scheduled.begin_all(), begun);
    const dbq::Starved rest = scheduled.waiting();
    EXPECT_EQ(rest.empty() ? std::nullopt : std::optional(rest.begin()->second), rest_wait_for) << begun;
  }
}

TEST(SchedulerTables, ALaneRunsAgain_IfItHasMoreOrWasWokenMeanwhile) {
  const std::vector<std::tuple<Next, bool, std::string>> rows{{Next::ready, false, "1"},
                                                              {Next::idle, false, ""},
                                                              {Next::idle, true, "1"},
                                                              {Next::rest, true, ""},
                                                              {Next::replan, true, ""}};
  for (const auto& [next, woken, again] : rows) {
    Scheduled scheduled({LanePlan{"a"}});
    scheduled.begin_all();
    if (woken) scheduled.scheduler.wake(0, {dbq::QueueId{1}});
    scheduled.end_oldest({next, std::chrono::hours(next == Next::rest ? 1 : 0)});
    EXPECT_EQ(scheduled.begin_all(), again) << static_cast<int>(next) << woken;
  }
}

TEST(SchedulerTables, ASuspect_RunsApartFromOtherSuspects_OrFromAll) {
  const std::vector<std::tuple<CrashIsolation, CrashIsolation, std::string>> rows{
      {CrashIsolation::from_suspects, CrashIsolation::none, "123"},
      {CrashIsolation::from_suspects, CrashIsolation::from_suspects, "13"},
      {CrashIsolation::none, CrashIsolation::from_all, "2"}};
  for (const auto& [first, second, begun] : rows) {
    Scheduled scheduled({{"a"}, {"a"}, {"a"}});
    scheduled.begin_all();
    for (const CrashIsolation isolation : {first, second, CrashIsolation::none})
      scheduled.end_oldest({.isolation = isolation});
    EXPECT_EQ(scheduled.begin_all(), begun);
  }
}

TEST(SchedulerTables, AQueueThatLosesItsOnlyReadyLane_GetsAnother) {
  Scheduled scheduled({});
  const auto plan_lanes = [&](int lanes) {
    const worker::Plan plan{.service = std::make_shared<IdleService>(false), .lanes = lanes};
    scheduled.scheduler.set_plan({0, dbq::QueueId{1}}, std::make_shared<worker::Plan>(plan));
  };
  plan_lanes(2);
  scheduled.begin_all();
  scheduled.scheduler.wake(0, {dbq::QueueId{1}});
  scheduled.end_oldest({.next = Next::idle, .empty_through = 0});
  plan_lanes(1);
  EXPECT_EQ(scheduled.begin_all(), "1");
}

TEST(SchedulerTables, AWakeUpThatFindsTheRunQueueFull_IsLeftForTheSweep) {
  Scheduled scheduled({{"a"}, {"a"}}, 1);
  scheduled.begin_all();
  for (int lane = 0; lane < 2; ++lane) scheduled.end_oldest({.next = Next::idle, .empty_through = 0});
  EXPECT_EQ(scheduled.scheduler.wake(0, {dbq::QueueId{1}, dbq::QueueId{2}}), 1);
  EXPECT_EQ(scheduled.scheduler.unsure_lanes(0), std::vector{dbq::QueueId{2}});
}

}  // namespace
}  // namespace tpmon::test
