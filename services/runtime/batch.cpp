#include "services/runtime/batch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/sqlstates.hpp"
#include "base/values.hpp"

namespace tpmon::services {
namespace {

// Whether the statement that calls a SQL service may have failed before the function ran. The errors of one that
// was inlined look the same.
bool may_be_failed_call(const dbq::StatementError& error) {
  const std::string_view kind = std::string_view(error.sqlstate()).substr(0, 2);
  return !error.diagnosis().has_context && (kind == "42" || kind == "3F" || kind == "XX");
}

// Some errors look like a service's own, and say nothing about its message.
void excuse(Failure& failure, const Service& service, const std::string& role, dbq::Pipeline& pipeline) {
  if (failure.cause != Cause::rollback || !failure.statement) return;
  if (may_be_failed_call(*failure.statement) && !service.is_callable(pipeline.connection(), role)) {
    failure.cause = Cause::unavailable;
    failure.never_called = true;
  } else if (pipeline.came_of_old_plan(*failure.statement)) {
    failure.cause = Cause::stale_plan;
  }
}

// Queued statements take their time only when they are sent. Sending them when they should add up to this lets a
// slow batch see the clock, and costs a fast one nothing.
constexpr std::chrono::nanoseconds longest_unsent = longest_batch / 10;

// How many messages the service is given next. `unsent` are queued already.
std::size_t next_share(const Service& service, const definitions::Service& settings,
                       std::span<const dbq::Message> left, const Pace& pace, std::size_t unsent) {
  if (service.takes_batch()) return left.size();
  // Each message would need statements of its own around it.
  if (!pace || !settings.role.empty() || settings.timeout.count() > 0 || left.front().trace_context != nullptr)
    return 1;
  const std::size_t room = longest_unsent / std::max(*pace, std::chrono::nanoseconds(1)) + 1;
  left = left.first(std::min(left.size(), room - std::min(unsent, room - 1)));
  left = left.first(service.most_in_a_row(left));
  return std::ranges::find_if(left, &dbq::Message::trace_context) - left.begin();
}

}  // namespace

Outcome run_batch(const Service& service, const definitions::Service& settings, dbq::QueueReader& reader,
                  std::span<const dbq::Message> messages, Host& host, Pace& pace) {
  Transaction transaction(reader, messages, settings, host);
  const bool server_keeps_time = settings.timeout.count() > 0 && !service.in_process();
  transaction.attempt([&] {
    if (server_keeps_time) dbq::queue_time_limit(reader.pipeline(), settings.timeout);
    if (settings.prefers_indexes()) dbq::queue_index_preference(reader.pipeline());
  });

  const auto started = Clock::now();
  std::size_t served = 0;
  std::size_t answered = 0;
  while (transaction.goes_on()) {
    const std::size_t given = next_share(service, settings, messages.subspan(served), pace, served - answered);
    transaction.move_to(served, given);
    if (!transaction.goes_on()) break;
    transaction.hand_over();
    service.run(transaction);
    served += given;
    if (served == messages.size() || host.interrupted()) break;
    if (!pace || *pace * (served - answered) >= longest_unsent) {
      transaction.attempt([&] { reader.pipeline().flush(); });
      answered = served;
      pace = (Clock::now() - started) / served;
    }
    if (Clock::now() - started >= longest_batch || host.interrupted()) break;
  }

  Outcome outcome = transaction.sync_point(served);
  const auto elapsed = Clock::now() - started;
  if (outcome.committed > 1) pace = elapsed / outcome.committed;
  auto& failure = outcome.failure;
  if (failure && failure->cause == Cause::rollback && failure->statement &&
      failure->statement->sqlstate() == sqlstate_of("cancelled") && server_keeps_time &&
      elapsed >= settings.timeout) {
    failure->cause = Cause::fault;
    failure->text = fmt::format("it ran past its time limit of {}", format_duration(settings.timeout));
  }
  if (failure && outcome.committed == 0) excuse(*failure, service, settings.role, reader.pipeline());
  return outcome;
}

}  // namespace tpmon::services
