#include "monitor/worker/turn.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/queue/stored_format.hpp"
#include "monitor/worker/crash.hpp"
#include "monitor/worker/notice_log.hpp"
#include "monitor/worker/redaction.hpp"
#include "monitor/worker/rules.hpp"
#include "monitor/worker/time_limits.hpp"

namespace tpmon::worker {
namespace {

using services::Cause;
using services::Failure;
using Next = TurnEnd::Next;
using Messages = std::span<const dbq::Message>;

// How long to leave a queue that another transaction has.
constexpr std::chrono::milliseconds pause_when_taken{20};

// A waiting message is looked at this often, in case it has expired or been skipped.
constexpr std::chrono::milliseconds longest_rest = std::chrono::seconds(1);
// A queue whose head will not run again for longer than this counts as blocked.
constexpr std::chrono::minutes longest_worth_waiting{1};

CrashIsolation isolation_for(const dbq::Message& message) {
  if (message.deaths == 0) return CrashIsolation::none;
  return message.deaths + 1 < most_deaths ? CrashIsolation::from_suspects : CrashIsolation::from_all;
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
    case Cause::removal_error: return fmt::format("message {} could not be marked read: {}", message.seq, text);
    case Cause::commit_error: return fmt::format("message {} failed at its sync point: {}", message.seq, text);
    default: return fmt::format("the service failed on message {}: {}", message.seq, text);
  }
}

class TurnTaker final : public services::Host {
 public:
  TurnTaker(Worker& worker, const Scheduler::Turn& turn, dbq::Pipeline& pipeline, Seat& seat)
      : worker_(worker),
        turn_(turn),
        queue_(turn.plan->queue),
        memory_(turn.lane.memory),
        seat_(seat),
        reader_(pipeline, turn.plan->source, memory_.floor) {
    seat_.slot.home = turn.lane.home;
    seat_.slot.queue = queue_.id;
    seat_.slot.queue_name.set(queue_.name);
    seat_.slot.service_name.set(queue_.service.name);
    const std::string service = queue_.service.name + " " + queue_.service.sql + queue_.service.entry;
    if (std::exchange(memory_.service, service) == service && memory_.trace) return;
    memory_.tally = &worker_.tallies.find(queue_.name, queue_.service.name);
    memory_.trace = std::make_unique<ServiceTrace>(worker_.tracer, queue_);
  }

  TurnEnd run() {
    std::optional<TurnEnd> end;
    while (!end) {
      try {
        end = step();
      } catch (const dbq::StatementError& error) {
        end = after_own_error(error);
      }
    }
    end->worked = worked_;
    return *end;
  }

  [[nodiscard]] const std::string& monitor_name() const override { return worker_.setup.definitions.name; }

  [[nodiscard]] const std::string& home() const override { return worker_.homes[turn_.lane.home].home.name; }

  dbq::Databases& databases() override {
    if (!seat_.databases) seat_.databases = worker_.databases("forwarder");
    return *seat_.databases;
  }
  void drop_databases() override { seat_.databases.reset(); }

  void entering(const dbq::Message& message) override {
    seat_.slot.seq = message.seq;
    seat_.slot.id = message.id;
    seat_.slot.deaths = message.deaths;
    TimeLimits::start(seat_.slot, queue_.service.timeout);
    seat_.slot.in_service = true;
  }
  void leaving() override {
    TimeLimits::stop(seat_.slot);
    seat_.slot.in_service = false;
  }
  [[noreturn]] void end_process(long code) override { end_worker(seat_.slot, Slot::Mark::asked, code); }

  [[nodiscard]] bool interrupted() const override {
    return turn_.lane.interrupted || worker_.shared.end_request == dbq::EndRequest::no_drain;
  }

  std::optional<int> read_ahead() override {
    staying_ = !worker_.scheduler.should_yield(turn_);
    return staying_ ? std::optional(batch_size()) : std::nullopt;
  }
  services::Witness* witness() override { return memory_.trace->on() ? memory_.trace.get() : nullptr; }

 private:
  [[nodiscard]] int batch_size() const {
    return memory_.singly_through > 0 ? 1 : std::min(queue_.service.batch, memory_.batch_limit);
  }

  // One transaction. Returns nothing to go on with the next.
  std::optional<TurnEnd> step() {
    const dbq::ReadState state = reader_.read(batch_size());
    if (state == dbq::ReadState::taken) return give_up({Next::rest, pause_when_taken});
    if (state == dbq::ReadState::outdated) return give_up({Next::replan});
    const Messages messages = reader_.messages();
    if (messages.empty()) {
      reader_.commit(0);
      if (!reader_.reached_tail()) return std::nullopt;
      forget_trouble();
      memory_.singly_through = 0;
      return TurnEnd{.next = Next::idle, .empty_through = memory_.floor->clear_through()};
    }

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
      return give_up({.next = Next::ready, .isolation = isolation_for(head)});
    if (interrupted()) return give_up({Next::ready});
    return serve(runnable(messages));
  }

  TurnEnd give_up(const TurnEnd& end) {
    reader_.roll_back();
    return end;
  }

  TurnEnd wait_for(const dbq::Message& head) {
    if (head.retry_in > longest_worth_waiting) memory_.blocked = worked_ = true;
    return give_up({Next::rest, std::min(head.retry_in, longest_rest)});
  }

  // The head, and those after it that need no handling of their own.
  [[nodiscard]] Messages runnable(Messages messages) const {
    if (messages.front().deaths > 0 || messages.front().seq <= memory_.singly_through) return messages.first(1);
    const auto special = std::find_if(messages.begin() + 1, messages.end(), [&](const dbq::Message& each) {
      return each.expired || each.deaths > 0 || each.retry_in.count() > 0 || each.seq == memory_.comes_first ||
             (memory_.pending && each.seq >= memory_.pending->seq);
    });
    return {messages.begin(), special};
  }

  std::optional<TurnEnd> drop_expired(Messages messages) {
    const Messages expired(messages.begin(), std::ranges::find(messages, false, &dbq::Message::expired));
    reader_.note_departure(expired, "expired");
    reader_.commit(expired.size());
    note_taken(expired.size());
    return TurnEnd{Next::ready};
  }

  void forget_trouble() {
    memory_.uncharged = 0;
    memory_.blocked = false;
    memory_.last_wait.clear();
  }

  void note_taken(std::size_t count) {
    worked_ = true;
    forget_trouble();
    worker_.scheduler.note_progress();
    worker_.homes[turn_.lane.home].housekeeper.note_removed(queue_, count);
  }

  std::optional<TurnEnd> serve(Messages messages) {
    staying_ = false;
    if (messages.front().seq >= memory_.singly_through) memory_.singly_through = 0;
    const Clock::time_point started = Clock::now();
    const services::Outcome outcome = [&] {
      const NoticeLog notices(reader_.pipeline(), messages);
      return services::run_batch(*turn_.plan->service, queue_.service, reader_, messages, *this, memory_.pace);
    }();
    memory_.tally->note_transaction(Clock::now() - started);
    worked_ = true;
    if (outcome.committed > 0) {
      note_taken(outcome.committed);
      if (queue_.forward_to.empty()) memory_.tally->processed += outcome.committed;
      // Regained slowly, since what halved it is likely to be still there.
      if (memory_.batch_limit < queue_.service.batch) memory_.batch_limit += 1 + memory_.batch_limit / 8;
    }
    if (outcome.thread_ended) {
      log(event::thread_killed, "service {} on queue {} ended its thread with code {}; the thread is replaced",
          queue_.service.name, queue_.name, *outcome.thread_ended);
      seat_.thread_ended = true;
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
    switch (messages.size() == 1 ? Regroup::charge_its_message : regroup(failure)) {
      case Regroup::charge_its_message: memory_.pending.emplace(messages.front(), failure, memory_.server); break;
      case Regroup::split: memory_.comes_first = messages[failure.message.value_or(0)].seq; break;
      case Regroup::halve: memory_.batch_limit = static_cast<int>(messages.size() / 2); break;
      case Regroup::run_singly: memory_.singly_through = messages.back().seq; break;
    }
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
    if (judge(failure, policy(), {}).action != Verdict::Action::stop || failure.cause == Cause::rollback)
      return {Next::ready};
    reader_.begin_plain();
    return stop(stop_reason(failure, message));
  }

  [[nodiscard]] Policy policy() const {
    return {queue_.rollback_retry_count, queue_.service.max_attempts, queue_.on_rollback_limit,
            queue_.fault_level,          queue_.service.backoff,      queue_.backout_threshold};
  }

  [[nodiscard]] bool is_suspect(const LaneMemory::Pending& pending) const {
    const auto& statement = pending.failure.statement;
    return pending.failure.cause == Cause::disconnected && statement &&
           is_suspicious({statement->diagnosis().last_words, pending.server.started_at == memory_.server.started_at,
                          pending.server.counting_since != memory_.server.counting_since});
  }

  // The message's session ended under it. From here on it is isolated as one that kills the worker is.
  std::optional<TurnEnd> suspect(const dbq::Message& head, const Failure& failure) {
    const std::string& words = failure.statement->diagnosis().last_words;
    const std::string cause = words.empty()      ? "its backend crashed"
                              : words == "25P03" ? "it outlasted idle_in_transaction_session_timeout"
                                                 : fmt::format("{} (SQLSTATE {})", failure.text, words);
    if (head.deaths + 1 >= most_deaths && words == sqlstate_of("read_only")) {
      return judge_head(head,
                        {.cause = Cause::fault,
                         .text = "the service made its transaction read-only, so the message cannot be removed"});
    }
    if (head.deaths + 1 >= most_deaths) {
      return judge_head(head,
                        {.cause = Cause::fault,
                         .text = fmt::format("its database session was lost {} times, last when it ran alone: {}",
                                             most_deaths, cause)});
    }
    reader_.note_lost_session(head, "its database session was lost: " + cause);
    reader_.commit_plain();
    worked_ = true;
    return TurnEnd{Next::ready};
  }

  std::optional<TurnEnd> judge_head(const dbq::Message& head, const Failure& failure) {
    const Verdict verdict = judge(failure, policy(), {head.rollbacks, memory_.uncharged});
    const bool asked = verdict.counted || failure.cause == Cause::retry;
    memory_.uncharged = asked ? 0 : memory_.uncharged + 1;
    memory_.blocked = verdict.blocked;
    worked_ = true;
    if (verdict.action == Verdict::Action::run_again) return give_up({Next::ready});

    const bool waits = verdict.action == Verdict::Action::wait;
    reader_.note_failure(head, failure.text, verdict.counted, is_attempt(failure.cause),
                         waits ? std::optional(verdict.delay) : std::nullopt);
    if (verdict.counted) ++memory_.tally->rollbacks;
    if (verdict.action == Verdict::Action::stop) return stop(stop_reason(failure, head));
    if (!waits) return set_aside(head, failure, verdict.action == Verdict::Action::set_aside);
    const std::string logged = redacted(failure, head);
    reader_.commit_plain();
    if (verdict.counted) {
      log(event::rolled_back, "queue {}: message {} rolled back on attempt {}, and runs again in {}: {}",
          queue_.name, head.seq, head.rollbacks + 1, format_duration(verdict.delay), logged);
    } else if (verdict.blocked && std::exchange(memory_.last_wait, failure.text) != failure.text) {
      log(event::waiting, "queue {}: message {} is waiting: {}", queue_.name, head.seq, logged);
    }
    return TurnEnd{Next::rest, std::min(verdict.delay, longest_rest)};
  }

  TurnEnd set_aside(const dbq::Message& head, const Failure& failure, bool on_backout_queue) {
    const char* reason = failure.cause == Cause::reject ? "rejected" : "rollback_limit";
    const std::string logged = redacted(failure, head);
    dbq::Result moved_to;
    on_backout_queue ? reader_.set_aside(head, reason, moved_to) : reader_.make_dead_letter(head, reason);
    reader_.commit(1);
    note_taken(1);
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
  TurnEnd stop(const std::string& reason) {
    dbq::Connection& connection = reader_.pipeline().connection();
    connection.script(connection.local_settings());
    // The failure may be this program's own, if a newer one has just migrated the schema.
    dbq::require_schema(connection);
    dbq::stop_queue(connection, queue_.name, reason, false, {who(), ""});
    reader_.commit_plain();
    forget_trouble();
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
  Seat& seat_;
  dbq::QueueReader reader_;
  bool staying_ = false;
  bool worked_ = false;
};

}  // namespace

TurnEnd take_turn(Worker& worker, const Scheduler::Turn& turn, dbq::Pipeline& pipeline, Seat& seat) {
  return TurnTaker(worker, turn, pipeline, seat).run();
}

}  // namespace tpmon::worker
