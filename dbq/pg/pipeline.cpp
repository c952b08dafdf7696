#include "dbq/pg/pipeline.hpp"

#include <libpq-events.h>
#include <libpq-fe.h>

#include <algorithm>
#include <utility>

#include "base/sqlstates.hpp"

namespace tpmon::dbq {
namespace {

constexpr std::size_t most_pending = 4096;
// A service that builds its SQL as text would otherwise fill the server with statements used once.
constexpr std::size_t most_prepared = 512;

std::string field_of(const pg_result* result, char code) {
  const char* value = PQresultErrorField(result, code);
  return value == nullptr ? "" : value;
}

// Nothing if the statement cannot be described.
std::optional<std::vector<Oid>> parameter_types(PGconn* connection, const std::string& name) {
  const Result description(PQdescribePrepared(connection, name.c_str()));
  if (PQresultStatus(description.native()) != PGRES_COMMAND_OK) return std::nullopt;
  std::vector<Oid> types(PQnparams(description.native()));
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = PQparamtype(description.native(), static_cast<int>(i));
  return types;
}

}  // namespace

Pipeline::Pipeline(Connection connection) : connection_(std::move(connection)) {
  connection_.on_notice([this](const pg_result* notice) { return take_notice(notice); });
}

bool Pipeline::take_notice(const pg_result* notice) {
  const std::string state = field_of(notice, PG_DIAG_SQLSTATE);
  const std::string text = field_of(notice, PG_DIAG_MESSAGE_PRIMARY);
  const std::string severity = field_of(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (state == sqlstate_of("write_report")) {
    last_put_to_ = text;
    return true;
  }
  // libpq makes a notice of an error that comes between statements. Another backend's crash is only a warning.
  if (severity == "FATAL" || state == sqlstate_of("crash_shutdown")) last_words_ = state;
  if (notice_handler_) notice_handler_(severity + ": " + text, reading_for_);
  return notice_handler_ != nullptr;
}

StatementError Pipeline::diagnose(const Error& error, const Pending& statement, const pg_result* result) const {
  Diagnosis diagnosis{.put_to = last_put_to_,
                      .source_function = field_of(result, PG_DIAG_SOURCE_FUNCTION),
                      .has_context = !field_of(result, PG_DIAG_CONTEXT).empty(),
                      .last_words = error.sqlstate().empty() ? last_words_ : error.sqlstate(),
                      .statement = statement.name};
  for (const char code : {PG_DIAG_SCHEMA_NAME, PG_DIAG_TABLE_NAME, PG_DIAG_COLUMN_NAME, PG_DIAG_CONSTRAINT_NAME,
                          PG_DIAG_DATATYPE_NAME}) {
    if (std::string name = field_of(result, code); !name.empty()) diagnosis.names.push_back(std::move(name));
  }
  return {error, statement.purpose, std::move(diagnosis)};
}

StatementError Pipeline::diagnose(const Error& error, const Purpose& purpose) const {
  return diagnose(error, Pending{purpose}, nullptr);
}

const std::string& Pipeline::prepare(std::string_view sql, const Purpose& purpose) {
  if (const auto found = names_.find(sql); found != names_.end()) return found->second;
  static const std::string unnamed;
  const std::string text(sql);
  const std::string& name = names_.size() < most_prepared
                                ? names_.emplace(text, "tpmon_" + std::to_string(++prepared_)).first->second
                                : unnamed;
  if (PQsendPrepare(connection_.native(), name.c_str(), text.c_str(), 0, nullptr) == 0) {
    throw lost(purpose);
  }
  pending_.push_back({{purpose.phase, purpose.message}, nullptr, text});
  return name;
}

// The sends cannot deadlock on full socket buffers: while libpq waits to write, it reads what the server sends.
void Pipeline::queue(std::string_view sql, const Params& params, const Purpose& purpose, Result* result,
                     Format format) {
  if (purpose.phase == Phase::service && pending_.size() >= most_pending) flush();
  finish_foreign_statement();
  if (PQenterPipelineMode(connection_.native()) == 0) throw lost(purpose);
  const WireParams wire(params);
  const SocketWatch::Wait wait(*connection_.watch());
  const std::string& name = prepare(sql, purpose);
  if (PQsendQueryPrepared(connection_.native(), name.c_str(), wire.count, wire.values.data(), wire.lengths.data(),
                          wire.formats.data(), static_cast<int>(format)) == 0) {
    throw lost(purpose);
  }
  pending_.push_back({purpose, result, {}, name});
}

// It moves the purpose on to the message that the statement had reached.
Result Pipeline::next_result(Purpose& purpose) {
  PGconn* native = connection_.native();
  if (purpose.has_row_for_each && PQsetSingleRowMode(native) == 0) purpose.message.reset();
  while (true) {
    reading_for_ = purpose;
    Result result(PQgetResult(native));
    reading_for_ = {};
    if (PQresultStatus(result.native()) != PGRES_SINGLE_TUPLE) return result;
    purpose.message = purpose.message.value_or(0) + 1;
  }
}

void Pipeline::flush() {
  if (pending_.empty()) return;
  std::vector<Pending> sent = std::exchange(pending_, {});
  pending_.reserve(sent.size());
  PGconn* native = connection_.native();
  const SocketWatch::Wait wait(*connection_.watch());
  if (PQpipelineSync(native) == 0) throw lost(sent.front().purpose);

  std::optional<StatementError> failure;
  for (Pending& each : sent) {
    Result result = next_result(each.purpose);
    if (const auto error = connection_.error_of(result.native())) {
      if (error->reason() == Reason::unreachable) throw diagnose(*error, each, result.native());
      if (!failure) failure = diagnose(*error, each, result.native());
    }
    const Result end_of_statement(PQgetResult(native));
    if (failure) names_.erase(each.prepares);
    if (!failure && each.result != nullptr) *each.result = std::move(result);
  }
  if (PQresultStatus(Result(PQgetResult(native)).native()) != PGRES_PIPELINE_SYNC) {
    throw lost(sent.back().purpose);
  }
  if (!failure) return;
  last_put_to_.clear();
  // A service has deallocated them.
  if (failure->sqlstate() == sqlstate_of("unknown_statement")) names_.clear();
  throw StatementError(*failure);
}

Connection& Pipeline::connection() {
  flush();
  finish_foreign_statement();
  if (PQexitPipelineMode(connection_.native()) == 0) throw connection_.lost();
  return connection_;
}

bool Pipeline::in_transaction() const {
  return PQtransactionStatus(connection_.native()) != PQTRANS_IDLE;
}

void Pipeline::commit_together(const std::function<void()>& queue_work) {
  queue("BEGIN", {}, {Phase::commit});
  queue_work();
  queue("COMMIT", {}, {Phase::commit});
  connection().check_replicated();
}

void Pipeline::roll_back() {
  if (in_transaction()) connection().script("ROLLBACK");
}

void Pipeline::watch_foreign_statements() {
  const PGEventProc note_error = [](PGEventId event, void* details, void* self) {
    if (event != PGEVT_RESULTCREATE) return 1;
    auto& pipeline = *static_cast<Pipeline*>(self);
    const PGresult* result = static_cast<PGEventResultCreate*>(details)->result;
    const auto error = pipeline.connection_.error_of(result);
    if (error && error->reason() == Reason::unreachable && !error->sqlstate().empty())
      pipeline.last_words_ = error->sqlstate();
    // 25P02 only says that an earlier statement failed.
    if (error && error->sqlstate() != sqlstate_of("transaction_failed"))
      pipeline.last_error_ = pipeline.diagnose(*error, {}, result);
    return 1;
  };
  last_error_.reset();
  // libpq ignores a second registration.
  PQregisterEventProc(connection_.native(), note_error, "tpmon", this);
}

// libpqxx leaves the end of a COPY's results unread, and other code may leave more. A COPY FROM that was never
// ended fails.
void Pipeline::finish_foreign_statement() {
  PGconn* native = connection_.native();
  if (PQpipelineStatus(native) != PQ_PIPELINE_OFF || PQtransactionStatus(native) != PQTRANS_ACTIVE) return;
  const SocketWatch::Wait wait(*connection_.watch());
  for (Result result(PQgetResult(native)); result.native() != nullptr; result = Result(PQgetResult(native))) {
    if (PQstatus(native) == CONNECTION_BAD) return;
    if (PQresultStatus(result.native()) == PGRES_COPY_IN) PQputCopyEnd(native, "the service did not end its COPY");
    if (PQresultStatus(result.native()) != PGRES_COPY_OUT) continue;
    for (char* row = nullptr; PQgetCopyData(native, &row, 0) > 0;) PQfreemem(row);
  }
}

std::optional<StatementError> Pipeline::last_foreign_error(const Purpose& purpose) {
  finish_foreign_statement();
  if (!last_error_ || PQtransactionStatus(connection_.native()) != PQTRANS_INERROR) return std::nullopt;
  return StatementError(*last_error_, purpose, last_error_->diagnosis());
}

void Pipeline::forget_statements() {
  connection().script("DEALLOCATE ALL; DISCARD PLANS");
  names_.clear();
  plans_are_new_ = true;
}

bool Pipeline::came_of_old_plan(const StatementError& error) {
  if (lent_new_plans_) return false;
  const Diagnosis& diagnosis = error.diagnosis();
  // The statement's result has another type now, or a field of a PL/pgSQL record has.
  if (error.sqlstate() == sqlstate_of("not_supported")) return diagnosis.source_function == "RevalidateCachedQuery";
  if (error.sqlstate() == sqlstate_of("type_mismatch") &&
      diagnosis.source_function.starts_with("plpgsql_param_eval"))
    return true;
  // A statement keeps the types that its parameters were first found to have.
  if (!error.sqlstate().starts_with("22") && !error.sqlstate().starts_with("42")) return false;
  const auto prepared = std::ranges::find(
      names_, diagnosis.statement, [](const auto& each) -> const auto& { return each.second; });
  if (prepared == names_.end()) return false;
  PGconn* native = connection().native();
  const SocketWatch::Wait wait(*connection_.watch());
  const Result afresh(PQprepare(native, "", prepared->first.c_str(), 0, nullptr));
  return PQresultStatus(afresh.native()) == PGRES_COMMAND_OK &&
         parameter_types(native, "") != parameter_types(native, prepared->second);
}

void Pipeline::serve_for(MonitorId monitor) {
  monitor_ = monitor;
  connection_.use(Settings::each_transaction);
  renew();
}

void Pipeline::lend() {
  state_ = State::lent;
  lent_new_plans_ = std::exchange(plans_are_new_, false);
}

void Pipeline::queue_renewal(std::optional<QueueId> resumed, Result* announced) {
  queue("SELECT dbq.renew_as_monitor($1, $2, $3)", {monitor_, PQuser(connection_.native()), resumed}, {Phase::read},
        announced);
}

void Pipeline::hand_over() {
  queue("SELECT dbq_store.hand_over_session()", {}, {Phase::read});
  flush();
}

void Pipeline::note_rollback() {
  if (state_ == State::renewed_until_rollback) renew();
}

void Pipeline::renew() {
  for (int tries = 1;; ++tries) {
    try {
      queue_renewal();
      flush();
      return note_renewed(true);
    } catch (const StatementError& error) {
      if (error.sqlstate() != sqlstate_of("unknown_statement") || tries > 1) throw;
    }
  }
}

}  // namespace tpmon::dbq
