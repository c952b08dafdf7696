#include "services/runtime/process/service.hpp"

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/values.hpp"
#include "services/runtime/process/report.hpp"

namespace tpmon::services {
namespace {

using namespace std::chrono_literals;
using Kind = ProcessPool::Answer::Kind;
using Progress = ProcessPool::Progress;

// A longer gap between two looks, or wait for the server, is time in which the monitor or the database stood still.
constexpr auto longest_fair_gap = 400ms;
// For a process to begin its transaction, and to report its commit. Its connection may have gone silent.
constexpr auto longest_stall = 5s;

// One batch, from its request to what the database says became of it.
class Errand {
 public:
  Errand(ProcessPool& pool, bool is_module, const definitions::Service& settings, dbq::QueueReader& reader,
         std::span<const dbq::Message> messages, ProcessHost& host)
      : pool_(pool),
        is_module_(is_module),
        settings_(settings),
        reader_(reader),
        messages_(messages),
        host_(host),
        monitor_(host.signer().monitor),
        attempt_(reader, messages, host.signer()) {}

  Outcome run() {
    const std::string request = is_module_ ? request_for_module() : attempt_.opening_statements(settings_);
    host_.share_connection();
    const ProcessPool::Answer answer = pool_.ask(request, [this](bool sent) {
      return sent ? look() : host_.interrupted() ? Progress::given_up : Progress::going;
    });
    host_.regain_connection();
    Outcome outcome = answer.kind == Kind::report ? after_report(answer) : after_silence(answer);
    if (outcome.committed > 0 && !has_resumed_)
      reader_.note_removed(outcome.committed, outcome.failure ? std::nullopt : host_.read_ahead());
    return outcome;
  }

 private:
  [[nodiscard]] std::string request_for_module() const {
    const dbq::Source& source = reader_.source();
    Json seqs = Json::array();
    for (const dbq::Message& message : messages_) seqs.push_back(message.seq);
    return to_text({{"token", attempt_.token()},
                    {"monitor", monitor_},
                    {"queue", source.id},
                    {"name", source.name},
                    {"revision", source.revision},
                    {"isolation", source.isolation},
                    {"dealer", reader_.dealer().value_or("")},
                    {"seqs", seqs},
                    {"role", settings_.role},
                    {"prefer_indexes", settings_.prefers_indexes()}});
  }

  Progress look() {
    const Clock::time_point now = Clock::now();
    const Clock::duration gap = now - looked_at_.value_or(now);
    looked_at_ = now;
    if (gap < longest_fair_gap) spent_ += gap;
    // The limit is for each message. A batch that passes it is run singly.
    const bool is_late = settings_.timeout.count() > 0 &&
                         spent_ >= settings_.timeout + (messages_.size() > 1 ? 2 * longest_batch : 0ms);
    if (is_late || spent_ >= checked_at_ + longest_stall) check_database(is_late);
    return progress_;
  }

  void check_database(bool is_late) {
    host_.regain_connection();
    const Clock::time_point asked = Clock::now();
    try {
      const dbq::Attempt::Outcome found = attempt_.outcome();
      const bool is_idle = !found.begun || (found.removed > 0 && !is_module_);
      const bool was_fair = Clock::now() - asked < longest_fair_gap;
      if (!was_fair) spent_ = {};
      progress_ = is_late && was_fair    ? Progress::given_up
                  : is_idle && was_idle_ ? Progress::stalled
                                         : Progress::going;
      was_idle_ = is_idle;
    } catch (const Error&) {
      // Settling the attempt then meets the same error.
      progress_ = Progress::given_up;
    }
    checked_at_ = spent_;
    host_.share_connection();
  }

  Outcome after_report(const ProcessPool::Answer& answer) {
    std::optional<Outcome> outcome = (is_module_ ? read_outcome : read_report)(answer.text, messages_.size());
    if (!outcome) return after_nonsense(answer, "its process gave a report that is not in the protocol");
    if (outcome->thread_ended) pool_.dismiss(answer.process, "");
    // The next attempt will not begin unless this report is true, which saves a round trip here.
    has_resumed_ = !outcome->failure && reader_.resume(outcome->committed, host_.read_ahead());
    if (has_resumed_) return *outcome;
    try {
      const auto [removed, begun] = outcome->failure ? attempt_.settle() : attempt_.outcome();
      if (removed < outcome->committed && !outcome->failure)
        return after_nonsense(answer, "its process reported a commit, and the message is still on its queue");
      outcome->committed = std::min(outcome->committed, removed);
      // The monitor's connection has outlived the process's. Not every driver can say why that one ended.
      if (!is_module_ && outcome->failure && outcome->failure->cause == Cause::disconnected) {
        if (removed > 0) return {removed};
        outcome->failure->cause = begun ? Cause::process_died : Cause::unavailable;
      }
    } catch (const dbq::StatementError&) {
      // It has the last words of the session in which the message ran.
      if (!outcome->failure || outcome->failure->cause != Cause::disconnected) throw;
    }
    return *outcome;
  }

  Outcome after_nonsense(const ProcessPool::Answer& answer, const std::string& cause) {
    return after_silence({Kind::unavailable, pool_.dismiss(answer.process, cause)});
  }

  Outcome after_silence(const ProcessPool::Answer& answer) {
    const auto [removed, begun] = attempt_.settle();
    const auto failed = [&, count = removed](Cause cause, const std::string& text) {
      return Outcome{count, Failure{cause, text}};
    };
    // Only a module can go on after a commit.
    const bool was_at_work = begun && (removed == 0 || is_module_);
    const std::string limit = "its time limit of " + format_duration(settings_.timeout);
    if (answer.kind == Kind::crashed && was_at_work) return failed(Cause::fault, answer.text);
    if (answer.kind == Kind::overran && was_at_work) return failed(Cause::fault, "it ran past " + limit);
    if (removed > 0) return {removed};
    if (answer.kind == Kind::withdrawn) return failed(Cause::contention, answer.text);
    if (answer.kind == Kind::overran)
      return failed(Cause::unavailable, "its process did not begin within " + limit);
    return failed(answer.kind == Kind::died && begun ? Cause::process_died : Cause::unavailable, answer.text);
  }

  ProcessPool& pool_;
  const bool is_module_;
  const definitions::Service& settings_;
  dbq::QueueReader& reader_;
  const std::span<const dbq::Message> messages_;
  ProcessHost& host_;
  const dbq::MonitorId monitor_;
  dbq::Attempt attempt_;
  std::optional<Clock::time_point> looked_at_;
  Clock::duration spent_{};
  Clock::duration checked_at_{};
  bool was_idle_ = false;
  bool has_resumed_ = false;
  Progress progress_ = Progress::going;
};

}  // namespace

Outcome ProcessService::run_batch(const definitions::Service& settings, dbq::QueueReader& reader,
                                  std::span<const dbq::Message> messages, ProcessHost& host, Pace& pace) const {
  // A process removes its messages first, so its batch cannot end early.
  messages =
      messages.first(pace ? std::clamp<std::size_t>(longest_batch / std::max(*pace, 1ns), 1, messages.size()) : 1);
  Witness* const witness = host.witness();
  for (const dbq::Message& message : witness == nullptr ? messages.first(0) : messages)
    witness->got(reader.source().name, message);

  const Clock::time_point started = Clock::now();
  Outcome outcome;
  try {
    outcome = Errand(pool_, is_module_, settings, reader, messages, host).run();
    if (outcome.committed > 0) pace = (Clock::now() - started) / outcome.committed;
  } catch (const dbq::StatementError& error) {
    // Whether it committed is unknown, so all that this connection has read must be forgotten.
    outcome = {0, Failure{Cause::disconnected, error.what()}};
  }
  if (outcome.failure && !outcome.failure->message && messages.size() == 1) outcome.failure->message = 0;
  if (witness == nullptr) return outcome;
  for (const dbq::Message& served : messages.first(outcome.committed)) {
    if (served.reply_to != nullptr) witness->put(served.reply_to, {.correlation_id = served.correlation_id});
  }
  outcome.failure ? witness->rolled_back(*outcome.failure) : witness->committed();
  return outcome;
}

}  // namespace tpmon::services
