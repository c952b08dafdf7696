#include "monitor/worker/turn.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/log.hpp"
#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/queue/key_calls.hpp"
#include "dbq/queue/stored_format.hpp"
#include "monitor/worker/crash.hpp"
#include "monitor/worker/notice_log.hpp"
#include "monitor/worker/redaction.hpp"
#include "monitor/worker/supply.hpp"
#include "monitor/worker/time_limits.hpp"

namespace tpmon::worker {
namespace {

using services::Cause;
using services::Failure;
using Next = TurnEnd::Next;

// A queue whose next call is further off than this shows its rate as the cause.
constexpr std::chrono::seconds noticeable_wait{5};

CrashIsolation isolation_for(const dbq::Message& message) {
  if (message.deaths == 0) return CrashIsolation::none;
  return message.deaths + 1 < most_deaths ? CrashIsolation::from_suspects : CrashIsolation::from_all;
}

// A wait ends when its message expires, since those behind it may then go on.
std::chrono::milliseconds unless_it_expires(const dbq::Message& message, std::chrono::milliseconds delay) {
  const auto expiry = message.expiry_time();
  if (!expiry) return delay;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*expiry - std::chrono::system_clock::now());
  return std::min(delay, std::max(left, pause_when_stale));
}

std::string redacted(const Failure& failure, const dbq::Message& message) {
  return without_body(failure.text, message.body,
                      failure.statement ? failure.statement->diagnosis().names : std::vector<std::string>{});
}

std::string stop_reason(const Failure& failure, const dbq::Message& message) {
  // It reaches the log in several ways. The message keeps the whole text, as its last error.
  // The account of a worker's death is the monitor's own, and quotes nothing.
  const std::string text = message.fault != nullptr ? failure.text : redacted(failure, message);
  switch (failure.cause) {
    case Cause::rollback:
      return fmt::format("message {} rolled back {}: {}", message.seq, counted(message.rollbacks + 1, "time"),
                         text);
    case Cause::hold: return fmt::format("the service held message {}: {}", message.seq, text);
    case Cause::removal_error: return fmt::format("message {} could not be marked read: {}", message.seq, text);
    case Cause::commit_error: return fmt::format("message {} failed at its sync point: {}", message.seq, text);
    default: return fmt::format("the service failed on message {}: {}", message.seq, text);
  }
}

class TurnTaker final : public services::ProcessHost {
 public:
  TurnTaker(Worker& worker, const Scheduler::Turn& turn, dbq::Pipeline& pipeline, ThreadState& state)
      : worker_(worker),
        turn_(turn),
        queue_(turn.plan->queue),
        memory_(turn.lane.memory),
        thread_(state),
        reader_(pipeline, turn.plan->source, memory_.floor),
        supply_(queue_.by_key ? key_supply(worker.scheduler, turn, reader_) : queue_supply(turn, reader_)) {
    thread_.slot.home = turn.lane.home;
    thread_.slot.queue = queue_.id;
    thread_.slot.queue_name.set(queue_.name);
    thread_.slot.service_name.set(queue_.service.name);
    const std::string service = queue_.service.name + " " + queue_.service.code();
    if (std::exchange(memory_.service, service) == service && memory_.trace) return;
    memory_.tally = &worker_.tallies.find(queue_.name, queue_.service.name);
    memory_.trace = std::make_unique<ServiceTrace>(worker_.tracer, queue_);
  }

  TurnEnd run() try {
    std::optional<TurnEnd> end;
    while (!end) {
      try {
        end = step();
      } catch (const dbq::StatementError& error) {
        end = after_own_error(error);
      }
    }
    end->worked = worked_;
    supply_->end_turn(end);
    return *end;
  } catch (const Error&) {
    supply_->end_turn(std::nullopt);
    throw;
  }

  [[nodiscard]] const std::string& monitor_name() const override { return worker_.setup.definitions.name; }

  [[nodiscard]] const std::string& home() const override { return worker_.homes[turn_.lane.home].home.name; }

  dbq::Databases& databases() override {
    if (!thread_.databases) thread_.databases = worker_.databases("forwarder");
    return *thread_.databases;
  }
  void drop_databases() override { thread_.databases.reset(); }

  const services::Callee* find_callee(const std::string& service) override {
    return worker_.programs.callee(service);
  }
  bool become_exclusive() override { return worker_.scheduler.make_exclusive(turn_); }

  void entering(Messages messages) override {
    const dbq::Message& message = messages.front();
    thread_.slot.other_count = messages.size() - 1;
    std::ranges::transform(messages.subspan(1), thread_.slot.others.begin(), &dbq::Message::seq);
    thread_.slot.seq = message.seq;
    thread_.slot.id = message.id;
    thread_.slot.deaths = message.deaths;
    TimeLimits::start(thread_.slot, queue_.service.timeout);
    thread_.slot.in_service = true;
  }
  void leaving() override {
    TimeLimits::stop(thread_.slot);
    thread_.slot.in_service = false;
  }
  [[noreturn]] void end_process(long code) override { end_worker(thread_.slot, Slot::Mark::asked, code); }

  [[nodiscard]] bool interrupted() const override {
    return turn_.lane.interrupted || worker_.shared.end_request == dbq::EndRequest::no_drain;
  }

  std::optional<int> read_ahead() override {
    // A failure is judged under the queue's lock, which a lane that waits for a process has only after a new read.
    staying_ = !worker_.scheduler.should_yield(turn_) && !(turn_.plan->processes && memory_.pending);
    return staying_ ? supply_->read_ahead() : std::nullopt;
  }
  services::Witness* witness() override { return memory_.trace->on() ? memory_.trace.get() : nullptr; }

  const dbq::Signer& signer() override {
    dbq::Signer& known = thread_.signers[turn_.lane.home];
    const dbq::MonitorId instance = worker_.homes[turn_.lane.home].sessions.instance();
    if (known.monitor != instance) known = dbq::signer_of(reader_.pipeline(), instance);
    return known;
  }
  void share_connection() override {
    turn_.lane.awaits_process_since = Clock::now();
    thread_.shared_connection.unlock();
  }
  void regain_connection() override {
    thread_.shared_connection.lock();
    turn_.lane.awaits_process_since = Clock::time_point::max();
  }

 private:
  // One transaction. Returns nothing to go on with the next.
  std::optional<TurnEnd> step() {
    const std::optional<TurnEnd> end = supply_->read();
    const Messages messages = supply_->messages();
    if (messages.empty()) return end;

    const dbq::Message& head = messages.front();
    if (memory_.pending && memory_.pending->seq <= head.seq) {
      const auto pending = *std::exchange(memory_.pending, std::nullopt);
      if (pending.is_about(head) && is_suspect(pending)) return suspect(head, pending.failure);
      if (pending.is_about(head)) return judge_head(head, pending.failure);
    }
    if (head.fault != nullptr) return judge_head(head, {.cause = Cause::fault, .text = head.fault});
    if (head.expired) return drop_expired(messages);
    if (head.retry_in.count() > 0) return wait_for(head);
    if (isolation_for(head) > turn_.isolation)
      return give_up({.next = Next::ready, .isolation = isolation_for(head), .keeps_messages = true});
    if (interrupted()) return give_up({Next::ready});
    const Messages batch = runnable(messages);
    const RateLimit::Allowance allowance = memory_.rate_limit.allow(reader_.pipeline(), queue_, batch.size());
    if (allowance.calls == 0) {
      return give_up(
          {.next = Next::rest,
           .delay = allowance.wait,
           .keeps_messages = true,
           .waits_for = allowance.wait > noticeable_wait ? std::optional(dbq::WaitsFor::rate) : std::nullopt});
    }
    return serve(supply_->allowed(batch.first(allowance.calls)));
  }

  TurnEnd give_up(const TurnEnd& end) {
    reader_.roll_back();
    return end;
  }

  std::optional<TurnEnd> wait_for(const dbq::Message& head) {
    const bool blocked = head.retry_in > longest_worth_waiting;
    if (blocked) memory_.blocked = worked_ = true;
    reader_.roll_back();
    return supply_->wait({.delay = unless_it_expires(head, head.retry_in), .blocked = blocked});
  }

  // The head, and those after it that need no handling of their own.
  [[nodiscard]] static Messages runnable(Messages messages) {
    if (messages.front().deaths > 0) return messages.first(1);
    return {messages.begin(), std::find_if(messages.begin() + 1, messages.end(), [](const dbq::Message& each) {
              return each.expired || each.deaths > 0 || each.retry_in.count() > 0;
            })};
  }

  std::optional<TurnEnd> drop_expired(Messages messages) {
    const Messages expired(messages.begin(), std::ranges::find(messages, false, &dbq::Message::expired));
    reader_.note_departure(expired, "expired");
    reader_.commit(expired.size());
    note_taken(expired.size());
    return TurnEnd{Next::ready};
  }

  void note_taken(std::size_t count) {
    worked_ = true;
    supply_->note_taken(count);
    memory_.batch_size.note_taken(count);
    worker_.scheduler.note_progress();
    worker_.homes[turn_.lane.home].housekeeper.note_removed(queue_, count);
  }

  std::optional<TurnEnd> serve(Messages messages) {
    staying_ = false;
    const Clock::time_point started = Clock::now();
    const Timestamp started_at = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
    const services::Outcome outcome = [&] {
      if (turn_.plan->processes)
        return turn_.plan->processes->run_batch(queue_.service, reader_, messages, *this, memory_.pace);
      const NoticeLog notices(reader_.pipeline(), messages);
      return services::run_batch(*turn_.plan->service, queue_.service, reader_, messages, *this, memory_.pace);
    }();
    memory_.tally->note_transaction(Clock::now() - started);
    worked_ = true;
    if (outcome.committed > 0) {
      if (queue_.forward_to.empty()) memory_.tally->note_processed(messages.first(outcome.committed), started_at);
      note_taken(outcome.committed);
    }
    if (outcome.thread_ended) {
      log(event::thread_killed, "service {} on queue {} ended its thread with code {}; the thread is replaced",
          queue_.service.name, queue_.name, *outcome.thread_ended);
      thread_.ended = true;
    }
    if (!outcome.failure) return staying_ ? std::nullopt : std::optional(TurnEnd{Next::ready});

    const Failure& failure = *outcome.failure;
    if (outcome.committed == 0) plan_recovery(failure, messages);
    if (failure.cause == Cause::disconnected) throw Error(Reason::unreachable, failure.text);
    if (failure.cause == Cause::stale_plan) reader_.pipeline().forget_statements();
    if (failure.never_called) worker_.homes[turn_.lane.home].watcher.find_code_again(queue_.pool);
    inhibit_after(failure);
    if (outcome.committed > 0) return after_chained_commit(failure, messages[outcome.committed - 1]);
    // The failure is judged before the turn ends, even when the monitor is leaving, so that its count is kept.
    const bool to_judge = memory_.pending && memory_.pending->seq == messages.front().seq;
    return to_judge ? std::nullopt : std::optional(TurnEnd{Next::ready});
  }

  void plan_recovery(const Failure& failure, Messages messages) {
    const Regroup how = messages.size() == 1 ? Regroup::charge_its_message : regroup(failure);
    if (how == Regroup::halve) memory_.batch_size.halve(messages.size());
    // One that has failed before is no news.
    const dbq::Message& first = messages.front();
    if (how != Regroup::halve && how != Regroup::run_singly && is_attempt(failure.cause) &&
        (messages.size() > 1 || (first.rollbacks == 0 && failure.cause != Cause::retry)))
      memory_.batch_size.note_bad_message(messages.size(), failure.message);
    if (how != Regroup::charge_its_message) return supply_->regroup(how, failure, messages);
    memory_.pending.emplace(messages.front(), failure, memory_.server);
  }

  void inhibit_after(const Failure& failure) {
    if (!failure.statement || failure.statement->diagnosis().put_to.empty()) return;
    const dbq::Target target{failure.statement->diagnosis().put_to};
    if (dbq::inhibit_on_fault(reader_.pipeline().connection(), target, *failure.statement, who())) {
      log(event::queue_inhibited, "{} is write-inhibited: a write failed: {}", target.name, failure.text);
    }
  }

  TurnEnd after_chained_commit(const Failure& failure, const dbq::Message& message) {
    log(event::failed_after_commit,
        "queue {}: message {} failed after its chained commit, and will not run again: {}", queue_.name,
        message.seq, redacted(failure, message));
    if (message.call != nullptr)
      tell_caller(message, "it failed after a chained commit, whose work stands: " + failure.text);
    // The message has gone, and with it whatever a hold could keep its key behind. So a hold stops the queue.
    const bool stops = judge(failure, policy(), {}).action == Verdict::Action::stop || failure.cause == Cause::hold;
    if (!stops || failure.cause == Cause::rollback) return {Next::ready};
    reader_.begin_plain();
    return stop(stop_reason(failure, message));
  }

  void tell_caller(const dbq::Message& request, const std::string& error) {
    reader_.begin_plain();
    dbq::queue_reply(reader_.pipeline(), {dbq::Phase::removal}, request, {.body = to_text(Json{{"error", error}})},
                     "failed");
    reader_.commit_plain();
  }

  [[nodiscard]] Policy policy() const {
    return {queue_.rollback_retry_count,
            queue_.service.max_attempts,
            queue_.on_rollback_limit,
            queue_.fault_level,
            queue_.service.backoff,
            queue_.backout_threshold,
            queue_.by_key};
  }

  [[nodiscard]] bool is_suspect(const LaneMemory::Pending& pending) const {
    if (pending.failure.cause == Cause::process_died) return true;
    const auto& statement = pending.failure.statement;
    return pending.failure.cause == Cause::disconnected && statement &&
           is_suspicious({statement->diagnosis().last_words, pending.server.started_at == memory_.server.started_at,
                          pending.server.counting_since != memory_.server.counting_since});
  }

  // The message's session or its process ended under it. From here on it is isolated as one that kills the worker
  // is.
  std::optional<TurnEnd> suspect(const dbq::Message& head, const Failure& failure) {
    const bool died = failure.cause == Cause::process_died;
    const std::string words = failure.statement ? failure.statement->diagnosis().last_words : "";
    const bool lost_process = died && !failure.statement;
    const char* loss = lost_process ? "its process died" : "its database session was lost";
    const std::string cause = died            ? failure.text
                              : words.empty() ? "its backend crashed"
                              : words == sqlstate_of("idle_in_transaction")
                                  ? "it outlasted idle_in_transaction_session_timeout"
                                  : fmt::format("{} (SQLSTATE {})", failure.text, words);
    if (head.deaths + 1 >= most_deaths && words == sqlstate_of("read_only")) {
      return judge_head(head,
                        {.cause = Cause::fault,
                         .text = "the service made its transaction read-only, so the message cannot be removed"});
    }
    if (head.deaths + 1 >= most_deaths) {
      return judge_head(head,
                        {.cause = Cause::fault,
                         .text = fmt::format("{} {} times, last when it ran alone: {}", loss, most_deaths, cause)});
    }
    reader_.note_lost_session(head, lost_process ? cause : fmt::format("{}: {}", loss, cause));
    reader_.commit_plain();
    worked_ = true;
    return TurnEnd{Next::ready};
  }

  std::optional<TurnEnd> judge_head(const dbq::Message& head, const Failure& failure) {
    const int uncharged = supply_->uncharged();
    const Verdict verdict = judge(failure, policy(), {head.rollbacks, uncharged});
    const bool asked = verdict.counted || services::is_decision(failure.cause);
    supply_->set_uncharged(asked ? 0 : uncharged + 1);
    memory_.blocked = verdict.blocked;
    worked_ = true;
    if (verdict.action == Verdict::Action::run_again) return give_up({Next::ready});

    const bool waits = verdict.action == Verdict::Action::wait;
    reader_.note_failure(head, failure.text, verdict.counted, is_attempt(failure.cause),
                         waits ? std::optional(verdict.delay) : std::nullopt);
    if (verdict.counted) ++memory_.tally->rollbacks;
    if (verdict.action == Verdict::Action::stop) return stop(stop_reason(failure, head), &head);
    if (verdict.action == Verdict::Action::hold) return hold(head, failure);
    if (!waits) return set_aside(head, failure, verdict.action == Verdict::Action::set_aside);
    const std::string logged = redacted(failure, head);
    reader_.commit_plain();
    if (verdict.counted) {
      log(event::rolled_back, "queue {}: message {} rolled back on attempt {}, and runs again in {}: {}",
          queue_.name, head.seq, head.rollbacks + 1, format_duration(verdict.delay), logged);
    } else if (verdict.blocked && std::exchange(memory_.last_wait, failure.text) != failure.text) {
      log(event::waiting, "queue {}: message {} is waiting: {}", queue_.name, head.seq, logged);
    }
    return supply_->wait(
        {unless_it_expires(head, verdict.delay), asked, verdict.blocked, concerns_whole_queue(failure)});
  }

  std::optional<TurnEnd> hold(const dbq::Message& head, const Failure& failure) {
    const std::string cause = stop_reason(failure, head);
    dbq::queue_hold(reader_, head,
                    failure.cause == Cause::hold ? dbq::HeldBy::service : dbq::HeldBy::rollback_limit, cause,
                    who());
    reader_.commit_plain();
    ++memory_.tally->holds;
    log(event::key_held, "queue {}: a key is held: {}", queue_.name, cause);
    if (!supply_->note_hold()) return std::nullopt;
    const std::int64_t held = dbq::count_failed_keys(reader_.pipeline(), queue_.id);
    if (held <= queue_.max_held_keys) return std::nullopt;
    reader_.begin_plain();
    return stop(fmt::format("failures have held {}, and max_held_keys is {}; the last: {}", counted(held, "key"),
                            queue_.max_held_keys, cause));
  }

  TurnEnd set_aside(const dbq::Message& head, const Failure& failure, bool on_backout_queue) {
    const char* reason = failure.cause == Cause::reject ? "rejected" : "rollback_limit";
    const std::string logged = redacted(failure, head);
    dbq::Result moved_to;
    on_backout_queue ? reader_.set_aside(head, reason, moved_to) : reader_.make_dead_letter(head, reason);
    reader_.commit(1);
    note_taken(1);
    ++(failure.cause == Cause::reject ? memory_.tally->rejected : memory_.tally->failed);
    if (on_backout_queue && !moved_to.is_null(0, 0)) {
      log(event::dead_letter, "queue {}: message {} has reached BOTHRESH, and is now on {}: {}", queue_.name,
          head.seq, moved_to.text(), logged);
      return {Next::ready};
    }
    ++memory_.tally->dead;
    log(event::dead_letter, "queue {}: message {} is now dead letter {} ({}): {}", queue_.name, head.seq, head.id,
        reason, logged);
    return {Next::ready};
  }

  // Commits the transaction in progress.
  TurnEnd stop(const std::string& reason, const dbq::Message* culprit = nullptr) {
    dbq::Connection& connection = reader_.pipeline().connection();
    connection.script(connection.local_settings());
    // The failure may be this program's own, if a newer one has just migrated the schema.
    dbq::require_schema(connection);
    dbq::stop_queue(connection, queue_.name, reason, false, {who(), ""});
    if (culprit != nullptr && queue_.by_key) dbq::queue_blame(reader_, *culprit);
    reader_.commit_plain();
    memory_.uncharged = 0;
    memory_.blocked = false;
    memory_.last_wait.clear();
    ++memory_.tally->stops;
    log(event::queue_stopped, "queue {} is stopped: {}", queue_.name, reason);
    return {Next::replan};
  }

  // An error in a statement of tpmon's own, outside any service's transaction.
  TurnEnd after_own_error(const dbq::StatementError& error) {
    const Failure failure = services::failure_of(error);
    if (failure.cause == Cause::disconnected) throw Error(error);
    reader_.roll_back();
    if (failure.cause == Cause::stale_plan) return {Next::ready};
    if (failure.cause == Cause::contention || failure.cause == Cause::unavailable) {
      if (std::exchange(memory_.last_wait, failure.text) != failure.text && failure.cause == Cause::unavailable) {
        log(event::waiting, "queue {} is waiting: {}", queue_.name, failure.text);
      }
      return {Next::rest, failure.cause == Cause::contention ? pause_when_taken : std::chrono::seconds(1)};
    }
    reader_.begin_plain();
    return stop(fmt::format("{}: {}",
                            failure.cause == Cause::read_error ? "a message could not be read"
                                                               : "a message could not be marked or set aside",
                            failure.text));
  }

  [[nodiscard]] std::string who() const { return "monitor " + monitor_name(); }

  Worker& worker_;
  const Scheduler::Turn& turn_;
  const dbq::QueueEntry& queue_;
  LaneMemory& memory_;
  ThreadState& thread_;
  dbq::QueueReader reader_;
  const std::unique_ptr<Supply> supply_;
  bool staying_ = false;
  bool worked_ = false;
};

}  // namespace

TurnEnd take_turn(Worker& worker, const Scheduler::Turn& turn, dbq::Pipeline& pipeline, ThreadState& state) {
  return TurnTaker(worker, turn, pipeline, state).run();
}

}  // namespace tpmon::worker
