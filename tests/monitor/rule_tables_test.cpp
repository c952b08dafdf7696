// The rules as pure functions, a row at a time.

#include <gtest/gtest.h>

#include <tuple>
#include <vector>

#include "monitor/worker/batch_size.hpp"
#include "monitor/worker/rules.hpp"

namespace tpmon::test {
namespace {

TEST(RuleTables, AFailure_HasOneVerdict) {
  using namespace std::chrono_literals;
  using services::Cause;
  using Action = worker::Verdict::Action;
  constexpr auto skip = definitions::LimitAction::dead_letter;
  const std::vector<std::tuple<Cause, worker::Policy, worker::Record, worker::Verdict>> rows{
      {Cause::rollback, {}, {4}, {Action::wait, true, 1600ms}},
      {Cause::rollback, {}, {5}, {Action::stop, true}},
      {Cause::rollback, {.on_rollback_limit = skip}, {5}, {Action::dead_letter, true}},
      {Cause::rollback, {.rollback_retry_count = -1}, {0}, {Action::stop, true}},
      {Cause::rollback, {.rollback_retry_count = 0}, {4}, {Action::wait, true, 1600ms}},
      {Cause::rollback, {.rollback_retry_count = 0}, {5}, {Action::wait, true, 3200ms, true}},
      {Cause::rollback, {.max_attempts = 2}, {1}, {Action::stop, true}},
      {Cause::rollback, {.max_attempts = 2, .backout_threshold = 3}, {1}, {Action::wait, true, 200ms}},
      {Cause::rollback, {.max_attempts = 2, .backout_threshold = 3}, {2}, {Action::set_aside, true}},
      {Cause::rollback,
       {.on_rollback_limit = definitions::LimitAction::hold, .by_key = true},
       {5},
       {Action::hold, true}},
      {Cause::hold, {.by_key = true}, {}, {Action::hold}},
      {Cause::hold, {}, {}, {Action::stop}},
      {Cause::fault, {.by_key = true}, {}, {Action::stop}},
      {Cause::reject, {}, {}, {Action::dead_letter}},
      {Cause::retry, {}, {5}, {Action::wait, false, 7ms}},
      {Cause::unavailable, {}, {5, 0}, {Action::wait, false, 10ms}},
      {Cause::unavailable, {}, {0, 20}, {Action::wait, false, 1s, true}},
      {Cause::commit_error, {.fault_level = 1}, {}, {Action::wait, false, 10ms}},
      {Cause::commit_error, {.fault_level = 2}, {}, {Action::stop}},
      {Cause::fault, {.on_rollback_limit = skip}, {}, {Action::stop}},
      {Cause::read_error, {}, {}, {Action::stop}},
      {Cause::removal_error, {}, {}, {Action::stop}},
      {Cause::contention, {}, {5, 1}, {Action::run_again}},
      {Cause::contention, {}, {0, 2}, {Action::wait, false, 40ms}},
      {Cause::disconnected, {}, {}, {Action::run_again}},
      {Cause::stale_plan, {}, {}, {Action::run_again}}};
  int row = 0;
  for (const auto& [cause, policy, record, verdict] : rows) {
    ++row;
    EXPECT_EQ(worker::judge({.cause = cause, .retry_after = 7ms}, policy, record), verdict) << "row " << row;
  }
}

TEST(RuleTables, AStart_StopsTheQueuesThatItsModeNames) {
  using definitions::StartMode;
  // For a queue that was reading, one that was stopped, and one whose stop survives.
  const auto stops = [](dbq::StartKind kind, StartMode mode) {
    std::string marks;
    for (const worker::QueueAtStart queue : {worker::QueueAtStart{mode}, {mode, true}, {mode, true, true}})
      marks += worker::stopped_after_start(kind, queue) ? 'S' : '-';
    return marks;
  };
  const std::vector<std::pair<StartMode, std::string>> rows{{StartMode::no, "--S -SS -SS"},
                                                            {StartMode::start, "SSS -SS -SS"},
                                                            {StartMode::restart, "--S SSS -SS"},
                                                            {StartMode::all, "SSS SSS -SS"}};
  for (const auto& [mode, expected] : rows) {
    EXPECT_EQ(stops(dbq::StartKind::normal, mode) + " " + stops(dbq::StartKind::restart, mode) + " " +
                  stops(dbq::StartKind::joining, mode),
              expected);
  }
}

TEST(Backoff, DoublesFromTheServicesSettingUpToHalfAMinute) {
  const auto delay = [](int rollbacks) {
    return worker::judge({}, {.rollback_retry_count = 0}, {rollbacks}).delay.count();
  };
  EXPECT_EQ(delay(0), 100);
  EXPECT_EQ(delay(3), 800);
  EXPECT_EQ(delay(1000), 30'000);
}

// The transactions, and the runs of a message, that 100,000 take if every so many is bad.
std::pair<int, int> cost_of_bad_messages(int batch, int spacing, bool tells_culprit) {
  worker::BatchSize size;
  std::pair cost{0, 0};
  for (int head = 1; head <= 100'000;) {
    const int count = size.most(batch);
    const int place = (spacing - head % spacing) % spacing;
    ++cost.first;
    cost.second += count;
    if (place < count)
      size.note_bad_message(count, tells_culprit || count == 1 ? std::optional<std::size_t>(place) : std::nullopt);
    if (place < count && count > 1) continue;
    size.note_taken(count);
    head += count;
  }
  return cost;
}

TEST(RuleTables, BadMessages_CostFewRunsAndNeverMoreTransactionsThanNoBatch) {
  for (const bool tells_culprit : {false, true}) {
    for (const auto& [spacing, most_transactions] :
         {std::pair{1, 100'050}, {2, 100'050}, {10, 100'050}, {100, 15'000}, {1000, 1800}, {50'000, 150}}) {
      const auto [transactions, runs] = cost_of_bad_messages(1000, spacing, tells_culprit);
      EXPECT_LE(transactions, most_transactions) << spacing;
      EXPECT_LE(runs, 135'000) << spacing;
    }
  }
}

TEST(RuleTables, ABatchThatFails_ChargesOnlyAMessageThatCameFirst) {
  using services::Cause;
  using worker::Regroup;
  const std::vector<std::tuple<Cause, std::optional<std::size_t>, Regroup>> rows{
      {Cause::rollback, 0, Regroup::charge_its_message},
      {Cause::reject, 0, Regroup::charge_its_message},
      {Cause::rollback, 3, Regroup::split},
      {Cause::reject, 3, Regroup::split},
      {Cause::rollback, std::nullopt, Regroup::bisect},
      {Cause::reject, std::nullopt, Regroup::bisect},
      {Cause::fault, std::nullopt, Regroup::run_singly},
      {Cause::commit_error, std::nullopt, Regroup::run_singly},
      {Cause::disconnected, 0, Regroup::run_singly},
      {Cause::contention, 0, Regroup::halve},
      {Cause::stale_plan, 3, Regroup::halve},
      {Cause::unavailable, 3, Regroup::halve}};
  for (const auto& [cause, place, expected] : rows)
    EXPECT_EQ(worker::regroup({.cause = cause, .message = place}), expected) << static_cast<int>(cause);
}

TEST(RuleTables, ALostSession_CastsSuspicionUnlessAnOutageExplainsIt) {
  const std::vector<std::pair<worker::LostSession, bool>> rows{
      {{"", true, true}, true},          // Its backend crashed.
      {{"57P01", true, false}, true},    // It was terminated.
      {{"25P03", true, false}, true},    // It was idle for too long.
      {{"", true, false}, false},        // The connection broke.
      {{"57P02", true, true}, false},    // Another backend crashed.
      {{"57P01", false, false}, false},  // The server was restarted.
      {{"", false, true}, false},        // The server crashed, or failed over.
      {{"53100", true, true}, false}};   // The disk was full.
  for (const auto& [loss, suspicious] : rows)
    EXPECT_EQ(worker::is_suspicious(loss), suspicious) << loss.last_words << loss.same_server << loss.recovered;
}

}  // namespace
}  // namespace tpmon::test
