#include "services/runtime/transaction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dbq/queue/service_calls.hpp"

namespace tpmon::services {
namespace {

thread_local Transaction* running = nullptr;

}  // namespace

Transaction::Transaction(dbq::QueueReader& reader, std::span<const dbq::Message> messages,
                         const definitions::Service& settings, Host& host)
    : reader_(reader), messages_(messages), settings_(settings), host_(host) {
  running = this;
  pipeline().lend();
}

// Each message gets the role afresh, whatever the one before it has done.
void Transaction::move_to(std::size_t place, std::size_t count) {
  place_ = place;
  count_ = count;
  frames_.clear();
  calls_.clear();
  turn_to(0);
  // Nothing tells which of several messages a put is for.
  const auto context_of = [](const dbq::Message& each) {
    return std::string_view(each.trace_context == nullptr ? "" : each.trace_context);
  };
  const bool shared = std::ranges::all_of(
      given(), [&](const dbq::Message& each) { return context_of(each) == context_of(message()); });
  attempt([&] {
    take_role();
    continue_trace(shared ? message().trace_context : nullptr);
  });
}

void Transaction::turn_to(std::size_t index) {
  index_ = index;
  while (frames_.size() <= index) frames_.push_back({settings_.name, given()[frames_.size()]});
}

void Transaction::continue_trace(const char* context) {
  if (std::exchange(has_trace_context_, context != nullptr) || context != nullptr)
    dbq::queue_trace_context(pipeline(), context);
}

Transaction::~Transaction() {
  running = nullptr;
}

Transaction* Transaction::current() {
  return running;
}

void Transaction::note_error(const Error& error) {
  last_error = error;
  const auto* statement = dynamic_cast<const dbq::StatementError*>(&error);
  if (!failure_) failure_ = failure_of(statement != nullptr ? *statement : pipeline().diagnose(error, purpose()));
}

void Transaction::fail(Cause cause, std::string text, std::chrono::milliseconds retry_after) {
  if (failure_) {
    const bool own = failure_->message == owner() &&
                     (failure_->cause == Cause::rollback || failure_->cause == Cause::unavailable);
    if (!own || !is_decision(cause)) return;
  }
  failure_ = Failure{.cause = cause, .text = std::move(text), .message = owner(), .retry_after = retry_after};
}

void Transaction::reply(std::string_view body) {
  const std::string properties = properties_json(std::exchange(frame().next_properties, {}));
  frame().reply = is_in_call() ? body : "";
  const dbq::Message reply{
      .body = body, .correlation_id = message().correlation_id, .properties = dbq::text_or_null(properties)};
  // A message that will be delivered again gets its reply then.
  if (is_in_call() || kept_ || !attempt([&] { dbq::queue_reply(pipeline(), purpose(), message(), reply); })) return;
  if (witness_ != nullptr && message().reply_to != nullptr) witness_->put(message().reply_to, reply);
}

void Transaction::reply_or_reject(std::string_view sql, dbq::Params params, const char* why) {
  const std::string properties = properties_json(std::exchange(frame().next_properties, {}));
  if (is_in_call()) {
    frame().reply = dbq::value_or_reject(pipeline(), purpose(), sql, std::move(params), why);
    return;
  }
  frame().reply = "";
  if (kept_ || !message().wants_reply())
    return dbq::queue_or_reject(pipeline(), purpose(), sql, std::move(params), why);
  dbq::queue_reply_or_reject(pipeline(), purpose(), sql, std::move(params), why, message(),
                             dbq::text_or_null(properties));
  expect_reply(message());
}

void Transaction::expect_reply(const dbq::Message& request) {
  if (witness_ != nullptr && request.reply_to != nullptr)
    witness_->put(request.reply_to, {.correlation_id = request.correlation_id});
}

void Transaction::put(const dbq::Target& target, dbq::Message message, const dbq::Timing& timing,
                      dbq::Result* result) {
  const std::string properties = properties_json(std::exchange(frame().next_properties, {}));
  message.properties = dbq::text_or_null(properties);
  if (witness_ != nullptr) witness_->put(target.name, message);
  dbq::queue_put(pipeline(), purpose(), target, message, timing, result);
}

void Transaction::call(const std::string& service, std::string_view body) {
  if (calls_.size() >= dbq::deepest_call) {
    throw Error(Reason::usage,
                fmt::format("calls are nested more than {} deep, at service {}", dbq::deepest_call, service));
  }
  // The callee may write to its input.
  std::string copy(body);
  dbq::Message request = message();
  request.body = copy;
  const Callee* callee = host_.find_callee(service);
  std::optional<std::string> reply;
  if (callee == nullptr) {
    reply = dbq::call_function(pipeline(), purpose(), service, reader_.source(), request);
  } else if (callee->exclusive() && !host_.become_exclusive()) {
    throw Error(Reason::contention,
                fmt::format("service {} is COBOL, and another transaction is in COBOL", service));
  } else {
    calls_.push_back({service, request});
    callee->answer(*this);
    reply = std::move(frame().reply);
    calls_.pop_back();
  }
  frame().callees_reply = std::move(reply).value_or("");
  if (failure_ && !failure_->statement) last_error = Error(Reason::failed, failure_->text);
}

void Transaction::get(const std::string& queue, std::size_t room, dbq::Result& got) {
  dbq::queue_get(pipeline(), purpose(), queue, room, &got);
  pipeline().flush();
  if (witness_ != nullptr && got.rows() > 0 && !got.is_null(0, 2))
    witness_->got(queue, {.seq = got.integer(0, 0), .body = got.bytes(0, 2)});
}

void Transaction::hand_over() {
  if (witness_ == nullptr) return;
  for (const dbq::Message& each : given()) witness_->got(reader_.source().name, each);
}

pg_conn* Transaction::lend_connection() {
  const bool sound = attempt([&] {
    pipeline().watch_foreign_statements();
    if (!lent_xid_) lent_xid_ = dbq::current_xid(pipeline());
  });
  return sound ? pipeline().connection().native() : nullptr;
}

void Transaction::check_lent_connection() {
  if (!lent_xid_) return;
  if (const auto error = pipeline().last_foreign_error(purpose())) throw dbq::StatementError(*error);
}

void Transaction::service_returned() {
  if (!lent_xid_) return;
  attempt([&] {
    if (dbq::current_xid(pipeline()) == lent_xid_) return;
    fail(Cause::fault,
         "the service committed or rolled back on the connection that it was lent; "
         "check its effects before the message runs again");
  });
  lent_xid_.reset();
}

void Transaction::take_role() {
  if (!settings_.role.empty()) dbq::queue_role(pipeline(), settings_.role);
}

void Transaction::begin_again() {
  ends_batch_ = true;
  reader_.begin_plain();
  take_role();
  continue_trace(message().trace_context);
}

void Transaction::ask_for_own_transaction(const char* why) {
  fail(Cause::needs_own_transaction, why);
  throw Unwind{};
}

bool Transaction::chained_commit() {
  if (count_ > 1) ask_for_own_transaction("a chained commit for a whole batch");
  const bool lent = lent_xid_.has_value();
  service_returned();
  attempt([&] {
    if (!std::exchange(holding_, true)) reader_.keep_queue();
    if (owns_messages()) {
      reader_.commit(place_ + 1);
      outcome_.committed = place_ + 1;
    } else {
      reader_.commit_plain();
    }
    if (witness_ != nullptr) witness_->committed();
    begin_again();
  });
  return lent ? lend_connection() != nullptr : !failure_;
}

// A statement still queued may fail here. If it was an earlier message's, that message failed first.
void Transaction::roll_back() {
  try {
    reader_.roll_back();
  } catch (const Error& error) {
    auto asked = std::exchange(failure_, std::nullopt);
    note_error(error);
    const bool stands = failure_->cause == Cause::disconnected || failure_->cause == Cause::reject;
    if (asked && asked->message == failure_->message && !stands) failure_ = asked;
  }
}

bool Transaction::roll_back_and_keep(long code) {
  // The messages before this one are rolled back too, and must commit before anything that it goes on to do.
  if (place_ + count_ > 1 && owns_messages()) ask_for_own_transaction("EETRN_KEEP in the middle of a batch");
  attempt([] {});
  fail(Cause::rollback, fmt::format("chained rollback with EETRN_KEEP, code {}", code));
  roll_back();
  if (failure_->cause == Cause::disconnected) return false;
  if (witness_ != nullptr) witness_->rolled_back(*failure_);
  if (!kept_) kept_ = failure_;
  failure_.reset();
  const bool lent = std::exchange(lent_xid_, std::nullopt).has_value();
  attempt([&] {
    begin_again();
    if (!std::exchange(holding_, true)) reader_.keep_queue(reader_.messages().front().seq);
  });
  return lent ? lend_connection() != nullptr : !failure_;
}

void Transaction::end_thread(long code) {
  attempt([] {});
  fail(Cause::rollback, fmt::format("chained rollback that ended the thread, code {}", code));
  outcome_.thread_ended = code;
  throw Unwind{};
}

Outcome Transaction::sync_point(std::size_t served) {
  attempt([&] {
    if (!owns_messages()) return reader_.commit_plain();
    reader_.commit(served, host_.read_ahead(), true);
    outcome_.committed = served;
  });
  const auto connected = [&] { return !failure_ || failure_->cause != Cause::disconnected; };
  if (failure_ && connected()) roll_back();
  if (witness_ != nullptr) failure_ ? witness_->rolled_back(*failure_) : witness_->committed();
  try {
    if (pipeline().is_lent() && connected()) pipeline().renew();
  } catch (const Error& error) {
    failure_ = Failure{.cause = Cause::disconnected, .text = error.what()};
  }

  // Whatever followed a kept rollback, short of this, the message is charged for that rollback.
  const bool graver = failure_ && (failure_->cause == Cause::fault || failure_->cause == Cause::disconnected ||
                                   failure_->cause == Cause::commit_error || failure_->cause == Cause::reject ||
                                   failure_->cause == Cause::hold);
  outcome_.failure = kept_ && !graver ? kept_ : failure_;
  // An error of the whole transaction belongs to its message when there is only one.
  if (outcome_.failure && !outcome_.failure->message && served <= 1) outcome_.failure->message = 0;
  return outcome_;
}

}  // namespace tpmon::services
