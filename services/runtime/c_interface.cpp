// The calls of <tpmon/ee.h>, on the thread's current transaction.

#include <fmt/core.h>
#include <tpmon/ee.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "dbq/catalog/control.hpp"
#include "dbq/catalog/status.hpp"
#include "dbq/queue/service_calls.hpp"
#include "services/runtime/process_state.hpp"
#include "services/runtime/statement_guard.hpp"
#include "services/runtime/transaction.hpp"

namespace {

using tpmon::Error;
using tpmon::Json;
using tpmon::NamedValue;
using tpmon::Reason;
using tpmon::services::Cause;
using tpmon::services::Transaction;
namespace dbq = tpmon::dbq;

int code_of(const Error& error) {
  switch (error.reason()) {
    case Reason::usage: return EE_ERR_ARGUMENT;
    case Reason::contention: return EE_ERR_CONTENTION;
    case Reason::unreachable: return EE_ERR_CONNECTION;
    case Reason::unknown_queue: return EE_ERR_NO_QUEUE;
    case Reason::queue_full: return EE_ERR_FULL;
    case Reason::write_inhibited: return EE_ERR_INHIBITED;
    case Reason::too_long: return EE_ERR_TOO_LONG;
    case Reason::read_stopped: return EE_ERR_STOPPED;
    default: return EE_ERR_SQL;
  }
}

// A forked child has a copy of its parent's transaction, and no part in it.
Transaction* usable_transaction() {
  return tpmon::services::in_forked_child() ? nullptr : Transaction::current();
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Reason::usage, otherwise);
}

// For a call that leaves its trouble in the transaction.
template <class Call>
int on_sound_transaction(Call call) {
  Transaction* transaction = usable_transaction();
  if (transaction == nullptr) return EE_ERR_CONTEXT;
  if (transaction->failure()) return EE_ERR_ROLLBACK_ONLY;
  call(*transaction);
  if (!transaction->failure()) return EE_OK;
  return transaction->failure()->statement ? code_of(*transaction->failure()->statement) : EE_ERR_ROLLBACK_ONLY;
}

template <class Statements>
int in_transaction(EELONG flags, Statements statements) {
  return on_sound_transaction([&](Transaction& transaction) {
    transaction.attempt([&] {
      statements(transaction);
      if ((flags & EE_QUEUED) == 0) transaction.pipeline().flush();
    });
  });
}

// On the queue's own database, by a connection that the transaction's fate does not touch.
template <class Call>
int beside_transaction(const char* queue, Call call) {
  Transaction* transaction = usable_transaction();
  if (transaction == nullptr) return EE_ERR_CONTEXT;
  try {
    require(queue != nullptr, "the queue's name is NULL");
    dbq::Databases& databases = transaction->host().databases();
    call(*transaction, databases.at(databases.home_of({queue})));
    return EE_OK;
  } catch (const Error& error) {
    if (error.reason() == Reason::unreachable) {
      transaction->host().drop_databases();
      transaction->fail(Cause::contention, error.what());
    }
    transaction->last_error = error;
    return code_of(error);
  }
}

int mark(Cause cause, const char* why, EEULONG after_ms = 0) {
  Transaction* transaction = usable_transaction();
  if (transaction == nullptr) return EE_ERR_CONTEXT;
  constexpr EEULONG one_year_ms = 365UL * 86'400'000;
  // An error on a lent connection came first, and may be one that is not counted.
  transaction->attempt([] {});
  transaction->fail(cause, why, std::chrono::milliseconds(std::min(after_ms, one_year_ms)));
  return EE_OK;
}

std::optional<std::chrono::milliseconds> unless_zero(EEULONG milliseconds) {
  return milliseconds == 0 ? std::nullopt : std::optional(std::chrono::milliseconds(milliseconds));
}

std::string_view body_of(const void* data, EEULONG length) {
  require(data != nullptr || length == 0, "the message's data is NULL");
  if (length > dbq::longest_body_bytes) {
    throw Error(Reason::too_long,
                "a message of " + std::to_string(length) + " bytes is too long: the limit is 8 MiB");
  }
  return {static_cast<const char*>(data), length};
}

const dbq::Result& last_rows() {
  static const dbq::Result none;
  return Transaction::current() == nullptr ? none : Transaction::current()->rows;
}

const Error* last_error() {
  const Transaction* transaction = Transaction::current();
  return transaction != nullptr && transaction->last_error ? &*transaction->last_error : nullptr;
}

int call_sql(const char* sql, int count, const char* const* values, const long* lengths, EELONG flags,
             const char* reject_if_no_rows, bool replies = false) {
  return in_transaction(flags, [&](Transaction& transaction) {
    constexpr int most_values = 65'535;
    if (sql == nullptr || count < 0 || count > most_values || (count > 0 && values == nullptr))
      throw Error(Reason::usage, "the statement or its values are missing, or there are more than 65535 values");
    require(tpmon::services::allowed_in_service(sql),
            "a service may not begin or end its transaction in SQL, and COPY needs ee_trn_connection");
    dbq::Params params;
    params.reserve(count);
    for (int i = 0; i < count; ++i) {
      const bool binary = lengths != nullptr && lengths[i] >= 0 && values[i] != nullptr;
      params.push_back(binary ? dbq::Param(dbq::Bytes{{values[i], static_cast<std::size_t>(lengths[i])}})
                              : dbq::Param(values[i]));
    }
    if (replies) {
      transaction.reply_or_reject(sql, std::move(params), reject_if_no_rows);
    } else if (reject_if_no_rows != nullptr) {
      dbq::queue_or_reject(transaction.pipeline(), transaction.purpose(), sql, std::move(params),
                           reject_if_no_rows);
    } else {
      transaction.pipeline().queue(sql, params, transaction.purpose(),
                                   (flags & EE_QUEUED) == 0 ? &transaction.rows : nullptr);
    }
    // Cleared only now, because the values may point into it.
    transaction.rows = {};
  });
}

int put_message(const char* name, const void* data, EEULONG length, EELONG flags, const EEDBQ_PUT_OPTIONS* options,
                long long due, dbq::Result* seq) {
  return in_transaction(flags, [&](Transaction& transaction) {
    require(name != nullptr, "the name to put to is NULL");
    const EELONG kind = flags & ~EELONG{EE_QUEUED};
    require(kind >= EEDBQ_QUEUE && kind <= EEDBQ_TOPIC, "ee_dbq_msgput was given an unknown flag");
    const EEDBQ_PUT_OPTIONS given = options == nullptr ? EEDBQ_PUT_OPTIONS{} : *options;
    require(kind != EEDBQ_TOPIC || (given.delay_ms == 0 && due == 0), "a publication cannot be delayed");
    constexpr long long year_10000 = 253'402'300'800'000'000;
    require(due >= 0 && due < year_10000, "a timer's time is not one of the years 1970 to 9999, in microseconds");
    transaction.put({name, kind == EEDBQ_GROUP, kind == EEDBQ_TOPIC},
                    {.body = body_of(data, length),
                     .key = given.key,
                     .dedup = given.dedup,
                     .correlation_id = given.correlation_id,
                     .reply_to = given.reply_to},
                    {unless_zero(given.delay_ms), unless_zero(given.expiry_ms),
                     due == 0 ? std::nullopt : std::optional(tpmon::Timestamp(std::chrono::microseconds(due)))},
                    seq);
  });
}

constexpr const char* no_chain_in_call = "a service that another has called cannot chain a commit or a rollback";

}  // namespace

const char* ee_error_message() {
  return last_error() == nullptr ? "" : last_error()->what();
}

const char* ee_error_sqlstate() {
  return last_error() == nullptr ? "" : last_error()->sqlstate().c_str();
}

int ee_dbq_msgput(const char* name, const void* data, EEULONG length, EELONG flags) {
  return ee_dbq_msgput_with(name, data, length, flags, nullptr);
}

int ee_dbq_msgput_with(const char* name, const void* data, EEULONG length, EELONG flags,
                       const EEDBQ_PUT_OPTIONS* options) {
  return put_message(name, data, length, flags, options, 0, nullptr);
}

int ee_dbq_timer_set(const char* name, const void* data, EEULONG length, EELONG flags,
                     const EEDBQ_PUT_OPTIONS* options, long long due) {
  dbq::Result seq;
  const int code = put_message(name, data, length, flags, options, due, (flags & EE_QUEUED) == 0 ? &seq : nullptr);
  return code == EE_OK && seq.rows() > 0 && seq.is_null(0, 0) ? EE_ERR_DUPLICATE : code;
}

int ee_dbq_timer_cancel(const char* name, const char* dedup) {
  bool cancelled = false;
  const int code = in_transaction(EENOFLAGS, [&](Transaction& transaction) {
    if (name == nullptr || dedup == nullptr)
      throw Error(Reason::usage, "the queue's name or the timer's dedup id is NULL");
    cancelled = dbq::cancel_delayed(transaction.pipeline(), transaction.purpose(), name, dedup);
  });
  return code == EE_OK && !cancelled ? EE_ERR_NO_MESSAGE : code;
}

int ee_dbq_turn_to(EEULONG index) {
  Transaction* transaction = Transaction::current();
  if (transaction == nullptr) return EE_ERR_CONTEXT;
  if (index >= (transaction->is_in_call() ? 1 : transaction->given().size()))
    return in_transaction(
        EE_QUEUED, [](Transaction& /*transaction*/) { require(false, "the batch has no message at that index"); });
  if (!transaction->is_in_call()) transaction->turn_to(index);
  return EE_OK;
}

int ee_dbq_wants_reply() {
  const Transaction* transaction = Transaction::current();
  return transaction != nullptr && (transaction->is_in_call() || transaction->message().wants_reply()) ? 1 : 0;
}

int ee_dbq_reply(const void* data, EEULONG length) {
  return in_transaction(EE_QUEUED, [&](Transaction& transaction) {
    require(data != nullptr || length == 0, "the reply's data is NULL");
    transaction.reply({static_cast<const char*>(data), length});
  });
}

const EEDBQ_PROPERTY* ee_dbq_properties(EEULONG* count) {
  if (count != nullptr) *count = 0;
  if (Transaction::current() == nullptr) return nullptr;
  tpmon::services::Frame& frame = Transaction::current()->frame();
  if (frame.properties.empty()) {
    frame.properties = tpmon::parse_properties(frame.message.properties);
    for (const NamedValue& each : frame.properties)
      frame.listed_properties.push_back({each.name.c_str(), each.value.c_str(), static_cast<EELONG>(each.type)});
  }
  if (count != nullptr) *count = frame.listed_properties.size();
  return frame.listed_properties.data();
}

const char* ee_dbq_property(const char* name) {
  EEULONG count = 0;
  const EEDBQ_PROPERTY* all = ee_dbq_properties(&count);
  for (const EEDBQ_PROPERTY& each : std::span(all, name == nullptr ? 0 : count)) {
    if (std::strcmp(each.name, name) == 0) return each.value;
  }
  return nullptr;
}

int ee_dbq_set_property(const char* name, const char* value, EELONG type) {
  return in_transaction(EE_QUEUED, [&](Transaction& transaction) {
    require(name != nullptr && value != nullptr, "a property's name or value is NULL");
    require(type >= EEDBQ_TEXT && type <= EEDBQ_BOOLEAN, "ee_dbq_set_property was given an unknown type");
    const NamedValue property{name, value, static_cast<NamedValue::Type>(type)};
    // It throws for a flaw, which then belongs to this call.
    tpmon::properties_json({property});
    transaction.frame().next_properties.push_back(property);
  });
}

int ee_rpc_call(const char* service, const void* in, EEULONG in_len, void* out, EEULONG* out_len, EELONG flags) {
  bool fits = true;
  const int code = in_transaction(EENOFLAGS, [&](Transaction& transaction) {
    require(service != nullptr && flags == 0 && (out == nullptr || out_len != nullptr),
            "ee_rpc_call was given no service, an unknown flag, or a buffer with no size");
    transaction.call(service, body_of(in, in_len));
    if (out_len == nullptr || transaction.failure()) return;
    const std::string& reply = transaction.frame().callees_reply;
    const EEULONG room = std::exchange(*out_len, reply.size());
    fits = out == nullptr || reply.size() <= room;
    if (!fits) {
      throw Error(Reason::usage, fmt::format("the reply of service {} has {} bytes, and its buffer only {}",
                                             service, reply.size(), room));
    }
    if (out != nullptr) std::ranges::copy(reply, static_cast<char*>(out));
  });
  return fits ? code : EE_ERR_BUFFER;
}

const char* ee_rpc_reply(EEULONG* length) {
  static const std::string none;
  const std::string& reply =
      Transaction::current() == nullptr ? none : Transaction::current()->frame().callees_reply;
  if (length != nullptr) *length = reply.size();
  return reply.c_str();
}

int ee_dbq_msgget(const char* queue, EEULONG buf_len, void* buf, EEULONG* out_len, EEULONG* seq, EELONG flags) {
  if (queue == nullptr || (buf == nullptr && buf_len > 0) || out_len == nullptr || flags != 0)
    return EE_ERR_ARGUMENT;
  dbq::Result got;
  const int code =
      in_transaction(EE_QUEUED, [&](Transaction& transaction) { transaction.get(queue, buf_len, got); });
  if (code != EE_OK) return code;
  if (got.rows() == 0) return EE_ERR_NO_MESSAGE;
  if (got.is_null(0, 0)) return EE_ERR_STOPPED;
  if (seq != nullptr) *seq = got.integer(0, 0);
  *out_len = got.integer(0, 1);
  if (got.is_null(0, 2)) return EE_ERR_BUFFER;
  std::ranges::copy(got.bytes(0, 2), static_cast<char*>(buf));
  return EE_OK;
}

int ee_dbq_acsctl(EEULONG action, const char* queue, EELONG flags) {
  return beside_transaction(queue, [&](Transaction& transaction, dbq::Connection& connection) {
    require((action == EEDBQ_ACSCTL_STOP || action == EEDBQ_ACSCTL_RESTART) && flags == 0,
            "ee_dbq_acsctl was given an unknown action or flag");
    const dbq::Actor actor{"service " + transaction.settings().name, ""};
    dbq::Transaction change(connection);
    if (action == EEDBQ_ACSCTL_STOP) {
      dbq::stop_queue(connection, queue, "by " + actor.who, false, actor);
    } else {
      dbq::start_queue(connection, queue, actor);
    }
    change.commit();
    dbq::announce(connection);
    if (queue == transaction.reader().source().name) transaction.end_batch();
  });
}

int ee_dbq_inquire(const char* queue, EEDBQINF* info, EELONG flags) {
  return beside_transaction(queue, [&](Transaction& /*transaction*/, dbq::Connection& connection) {
    require(info != nullptr && flags == 0, "ee_dbq_inquire was given no place for its answer, or an unknown flag");
    const Json rows = dbq::list_queues(connection, {.target = dbq::Target{queue}});
    if (rows.empty()) throw Error(Reason::unknown_queue, std::string("queue ") + queue + " is no longer defined");
    const Json& row = rows[0];
    const auto number = [&](const char* field) { return row[field].is_null() ? 0 : row[field].get<EEULONG>(); };
    const auto copy = [&](const char* field, auto& place) {
      if (!row[field].is_null()) row[field].get<std::string>().copy(place, sizeof place - 1);
    };
    *info = {};
    copy("service", info->service);
    copy("group", info->group);
    copy("reader", info->reader);
    if (row["reading"] == "stopped") info->state |= EEDBQ_STATE_READ_STOPPED;
    if (row["writing"] == "inhibited") info->state |= EEDBQ_STATE_WRITE_INHIBITED;
    info->write_seq = number("last_seq");
    info->read_seq = row["head_seq"].is_null() ? info->write_seq : number("head_seq") - 1;
    info->capacity = number("capacity");
    info->unread = number("depth");
  });
}

int ee_trn_chained_commit() {
  return on_sound_transaction([](Transaction& transaction) {
    if (transaction.attempt([&] { require(!transaction.is_in_call(), no_chain_in_call); }))
      transaction.chained_commit();
  });
}

int ee_trn_chained_rollback(EELONG thkind, EELONG ecode) {
  Transaction* transaction = usable_transaction();
  if (transaction == nullptr) return EE_ERR_CONTEXT;
  if (transaction->is_in_call())
    return in_transaction(EENOFLAGS, [](Transaction& /*transaction*/) { require(false, no_chain_in_call); });
  switch (thkind) {
    case EETRN_KEEP: return transaction->roll_back_and_keep(ecode) ? EE_OK : EE_ERR_CONNECTION;
    case EETRN_KILL:
    case EETRN_ABRT: transaction->end_thread(ecode);
    case EETRN_PRCS: transaction->host().end_process(ecode);
    default: break;
  }
  // The service meant to roll back, so it must not commit by a slip.
  return in_transaction(EENOFLAGS, [](Transaction& /*transaction*/) {
    require(false, "ee_trn_chained_rollback was given an unknown thkind");
  });
}

int ee_trn_rollback_mark() {
  return mark(Cause::rollback, "the service called ee_trn_rollback_mark");
}

int ee_trn_rollback_because(const char* why) {
  return mark(Cause::rollback, why == nullptr ? "the service asked for a rollback" : why);
}

int ee_trn_reject(const char* why) {
  return mark(Cause::reject, why == nullptr ? "rejected" : why);
}

int ee_trn_retry(EEULONG after_ms) {
  return ee_trn_retry_because(after_ms, nullptr);
}

int ee_trn_retry_because(EEULONG after_ms, const char* why) {
  return mark(Cause::retry, why == nullptr ? "the service asked to retry later" : why, after_ms);
}

int ee_trn_hold(const char* why) {
  return mark(Cause::hold, why == nullptr ? "the service asked to hold it" : why);
}

pg_conn* ee_trn_connection() {
  Transaction* transaction = usable_transaction();
  return transaction == nullptr ? nullptr : transaction->lend_connection();
}

int ee_sql_exec(const char* sql, int count, const char* const* text_values) {
  return ee_sql_call(sql, count, text_values, nullptr, EENOFLAGS);
}

int ee_sql_call(const char* sql, int count, const char* const* values, const long* lengths, EELONG flags) {
  return call_sql(sql, count, values, lengths, flags, nullptr);
}

int ee_sql_or_reject(const char* why, const char* sql, int count, const char* const* values, const long* lengths) {
  return call_sql(sql, count, values, lengths, EE_QUEUED, why == nullptr ? "rejected" : why);
}

int ee_sql_reply_or_reject(const char* why, const char* sql, int count, const char* const* values,
                           const long* lengths) {
  return call_sql(sql, count, values, lengths, EE_QUEUED, why == nullptr ? "rejected" : why, true);
}

long ee_sql_rows() {
  return last_rows().rows();
}

long ee_sql_columns() {
  return last_rows().columns();
}

long ee_sql_affected() {
  return last_rows().affected_rows();
}

const char* ee_sql_value(long row, long column) {
  const bool inside = row >= 0 && row < ee_sql_rows() && column >= 0 && column < ee_sql_columns();
  return inside ? last_rows().c_string(static_cast<int>(row), static_cast<int>(column)) : nullptr;
}
