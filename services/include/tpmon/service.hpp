#pragma once

// The C++ interface for services: header-only, over <tpmon/ee.h>.
//
//   TPMON_SERVICE(post)(tpmon::Transaction& tx, const tpmon::Message& message) { ... }
//   TPMON_BATCH_SERVICE(post_all)(tpmon::Transaction& tx, const tpmon::Batch& messages) { ... }
//
// Returning commits. Any exception but those below is a fault, and stops the queue.

#include <tpmon/ee.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): empty braces spare callers a warning for the members that they
// leave out.
namespace tpmon {

// Rolls back. It is counted, and the message runs again until the limit.
struct Rollback : std::runtime_error {
  explicit Rollback(const std::string& why = "the service asked for a rollback") : std::runtime_error(why) {}
};

// Rolls back, makes a dead letter of the message and sends an error reply.
struct Reject : std::runtime_error {
  explicit Reject(const std::string& why = "rejected") : std::runtime_error(why) {}
};

// Rolls back. It is not counted, and the message waits at the head of its queue, or of its key.
struct Retry : std::runtime_error {
  template <class Rep, class Period>
  explicit Retry(std::chrono::duration<Rep, Period> delay,
                 const std::string& why = "the service asked to retry later")
      : std::runtime_error(why), after(std::chrono::ceil<std::chrono::milliseconds>(delay)) {}
  std::chrono::milliseconds after;
};

// Rolls back, and holds the message's key until an operator releases it. A queue that is not ordered by key stops.
struct Hold : std::runtime_error {
  explicit Hold(const std::string& why = "the service asked to hold it") : std::runtime_error(why) {}
};

// A statement or a put failed. The transaction is lost: let this pass, or throw Reject, Retry or Hold in its place.
struct CallFailed : Rollback {
  explicit CallFailed(int reason) : Rollback(ee_error_message()), code(reason), sqlstate(ee_error_sqlstate()) {}
  int code;
  std::string sqlstate;
};

// Marks a value for a bytea parameter.
struct Bytes {
  std::string_view data;
};

namespace detail {

template <class Number>
std::string to_text(Number number) {
  if constexpr (std::is_same_v<Number, bool>) {
    return number ? "true" : "false";
  } else {
    std::array<char, 48> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
  }
}

}  // namespace detail

// The value of a property: text, a number or a bool.
class Property {
 public:
  // NOLINTBEGIN(google-explicit-constructor): properties read as a list of names and values.
  Property(std::string its_text = {}, EELONG its_type = EEDBQ_TEXT) : text_(std::move(its_text)), type_(its_type) {}
  Property(std::string_view its_text) : text_(its_text) {}
  Property(const char* its_text) : text_(its_text) {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Property(Number number)
      : text_(detail::to_text(number)), type_(std::is_same_v<Number, bool> ? EEDBQ_BOOLEAN : EEDBQ_NUMBER) {}
  // NOLINTEND(google-explicit-constructor)

  // A number or a bool is written as in JSON.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] EELONG type() const { return type_; }

 private:
  std::string text_;
  EELONG type_ = EEDBQ_TEXT;
};
using Properties = std::map<std::string, Property>;

// Lasts until the service returns. An absent text is empty.
class Message {
 public:
  Message(std::string_view content, const EERPC_INTERFACE_TBL& details, EEULONG index = 0)
      : body_(content), details_(details), index_(index) {}

  [[nodiscard]] std::string_view body() const { return body_; }
  [[nodiscard]] std::int64_t id() const { return details_.id; }
  [[nodiscard]] std::string_view queue() const { return details_.queue; }
  [[nodiscard]] std::int64_t seq() const { return static_cast<std::int64_t>(details_.seq); }
  [[nodiscard]] std::string_view key() const { return text(details_.key); }
  [[nodiscard]] std::string_view dedup() const { return text(details_.dedup); }
  [[nodiscard]] std::string_view correlation_id() const { return text(details_.correlation_id); }
  [[nodiscard]] std::string_view reply_to() const { return text(details_.reply_to); }
  [[nodiscard]] std::string_view sender() const { return details_.sender; }
  [[nodiscard]] std::chrono::system_clock::time_point put_at() const {
    return std::chrono::system_clock::time_point(std::chrono::microseconds(details_.put_at));
  }
  [[nodiscard]] int attempt() const { return static_cast<int>(details_.attempt); }
  [[nodiscard]] std::string_view job() const { return text(details_.job); }
  [[nodiscard]] std::int64_t record() const { return details_.record; }
  [[nodiscard]] std::string_view topic() const { return text(details_.topic); }
  // Whether a reply-to queue, a calling service or a job's results will take a reply.
  [[nodiscard]] bool wants_reply() const {
    turn_to();
    return ee_dbq_wants_reply() != 0;
  }
  [[nodiscard]] std::string_view property(const std::string& name) const {
    turn_to();
    return text(ee_dbq_property(name.c_str()));
  }
  [[nodiscard]] Properties properties() const {
    turn_to();
    EEULONG count = 0;
    const EEDBQ_PROPERTY* listed = ee_dbq_properties(&count);
    Properties all;
    for (EEULONG i = 0; i < count; ++i) all[listed[i].name] = Property(listed[i].value, listed[i].type);
    return all;
  }

 private:
  friend class Transaction;

  void turn_to() const { ee_dbq_turn_to(index_); }
  static std::string_view text(const char* value) { return value == nullptr ? "" : value; }

  std::string_view body_;
  const EERPC_INTERFACE_TBL& details_;
  EEULONG index_;
};
using Batch = std::vector<Message>;

// An empty text or a zero duration is left out.
struct PutOptions {
  std::string key{};
  std::string dedup{};
  std::chrono::milliseconds delay{0};
  std::chrono::milliseconds expiry{0};
  std::string reply_to{};
  std::string correlation_id{};
  Properties properties{};
  std::optional<std::chrono::system_clock::time_point> due{};  // In place of a delay.
};

namespace detail {

struct Serving;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;
template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;

inline long long microseconds_of(const std::optional<std::chrono::system_clock::time_point>& time) {
  return time ? std::chrono::ceil<std::chrono::microseconds>(time->time_since_epoch()).count() : 0;
}

inline void check(int code) {
  if (code != EE_OK) throw CallFailed(code);
}

inline std::string without_nul(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw Rollback("a text holds a NUL byte; pass it as tpmon::Bytes");
  return std::string(text);
}

struct Value {
  std::optional<std::string> data;
  bool binary = false;
};

// As PostgreSQL writes an element of an array.
inline void append_element(std::string& array, const Value& element) {
  if (array.size() > 1) array += ',';
  if (!element.data) {
    array += "NULL";
    return;
  }
  array += element.binary ? R"("\\x)" : "\"";
  for (const char letter : *element.data) {
    constexpr std::string_view digits = "0123456789abcdef";
    const auto byte = static_cast<unsigned char>(letter);
    if (element.binary) {
      array += {digits[byte / 16U], digits[byte % 16U]};
      continue;
    }
    if (letter == '"' || letter == '\\') array += '\\';
    array += letter;
  }
  array += '"';
}

template <class T>
Value to_value(const T& value) {
  if constexpr (std::is_same_v<T, std::nullptr_t> || std::is_same_v<T, std::nullopt_t>) {
    return {};
  } else if constexpr (is_optional<T>) {
    return value ? to_value(*value) : Value{};
  } else if constexpr (is_vector<T>) {
    static_assert(!is_vector<typename T::value_type>, "an array has one dimension");
    std::string array = "{";
    for (const typename T::value_type& element : value) append_element(array, to_value(element));
    return {array + "}"};
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return {std::string(value.data), true};
  } else if constexpr (std::is_arithmetic_v<T>) {
    return {to_text(value)};
  } else if constexpr (std::is_pointer_v<T>) {
    return value == nullptr ? Value{} : Value{std::string(value)};
  } else {
    return {without_nul(value)};
  }
}

template <class T>
T from_text(const char* text) {
  if constexpr (is_optional<T>) {
    return text == nullptr ? T() : T(from_text<typename T::value_type>(text));
  } else {
    if (text == nullptr) throw Rollback("a statement gave no value; ask for a std::optional if that is expected");
    const std::string_view view = text;
    if constexpr (std::is_same_v<T, bool>) {
      return view == "t";
    } else if constexpr (std::is_arithmetic_v<T>) {
      T number{};
      const auto [end, failure] = std::from_chars(view.data(), view.data() + view.size(), number);
      if (failure != std::errc{} || *end != '\0')
        throw Rollback(std::string(view) + " does not fit the type asked for");
      return number;
    } else {
      static_assert(std::is_same_v<T, std::string>, "ask for a number, bool or std::string, or an optional one");
      return std::string(view);
    }
  }
}

// `send` takes the statement and its values as ee_sql_call does.
template <class Send, class... Args>
void call_with(Send send, std::string_view sql, const Args&... args) {
  const std::array<Value, sizeof...(Args)> values{to_value(args)...};
  std::array<const char*, sizeof...(Args) + 1> pointers{};
  std::array<long, sizeof...(Args) + 1> lengths{};
  std::size_t place = 0;
  for (const Value& value : values) {
    pointers[place] = value.data ? value.data->c_str() : nullptr;
    lengths[place++] = value.binary ? static_cast<long>(value.data->size()) : -1;
  }
  check(send(without_nul(sql).c_str(), static_cast<int>(sizeof...(Args)), pointers.data(), lengths.data()));
}

template <class... Args>
void call(std::string_view sql, EELONG flags, const Args&... args) {
  call_with([flags](auto... statement) { return ee_sql_call(statement..., flags); }, sql, args...);
}

}  // namespace detail

class Row {
 public:
  explicit Row(long row) {
    for (long column = 0; column < ee_sql_columns(); ++column) {
      values_.push_back(detail::from_text<std::optional<std::string>>(ee_sql_value(row, column)));
    }
  }

  template <class T>
  [[nodiscard]] T get(std::size_t column) const {
    return detail::from_text<T>(values_.at(column) ? values_[column]->c_str() : nullptr);
  }

 private:
  std::vector<std::optional<std::string>> values_;
};

// The service's transaction. A value for $1, $2, ... is a number, bool, text, Bytes, nullptr or an optional one.
// A std::vector of those is an array.
// exec, put and reply cost no round trip: their errors surface at a later call or at the sync point, and are
// charged to this message all the same.
// NOLINTBEGIN(readability-convert-member-functions-to-static): the object stands for the thread's transaction.
class Transaction {
 public:
  template <class... Args>
  void exec(std::string_view sql, const Args&... args) {
    detail::call(sql, EE_QUEUED, args...);
  }

  // Rejects the message unless the statement returns a row, as by RETURNING. It costs no round trip.
  template <class... Args>
  void exec_or_reject(const std::string& why, std::string_view sql, const Args&... args) {
    detail::call_with([&](auto... statement) { return ee_sql_or_reject(why.c_str(), statement...); }, sql, args...);
  }

  // The same, and the text of that row's first column is the reply.
  template <class... Args>
  void reply_or_reject(const std::string& why, std::string_view sql, const Args&... args) {
    reply_or_reject(only_message("reply_or_reject"), why, sql, args...);
  }
  template <class... Args>
  void reply_or_reject(const Message& request, const std::string& why, std::string_view sql, const Args&... args) {
    request.turn_to();
    detail::call_with([&](auto... statement) { return ee_sql_reply_or_reject(why.c_str(), statement...); }, sql,
                      args...);
  }

  // The first column of the first row.
  template <class T, class... Args>
  T value(std::string_view sql, const Args&... args) {
    detail::call(sql, EENOFLAGS, args...);
    return detail::from_text<T>(ee_sql_value(0, 0));
  }

  template <class... Args>
  std::vector<Row> query(std::string_view sql, const Args&... args) {
    detail::call(sql, EENOFLAGS, args...);
    std::vector<Row> rows;
    rows.reserve(static_cast<std::size_t>(ee_sql_rows()));
    for (long row = 0; row < ee_sql_rows(); ++row) rows.emplace_back(row);
    return rows;
  }

  void put(std::string_view queue, std::string_view body, const PutOptions& options = {}) {
    put_to(queue, body, EEDBQ_QUEUE, options);
  }
  void put_group(std::string_view group, std::string_view body, const PutOptions& options = {}) {
    put_to(group, body, EEDBQ_GROUP, options);
  }
  void publish(std::string_view topic, std::string_view body, const PutOptions& options = {}) {
    put_to(topic, body, EEDBQ_TOPIC, options);
  }
  // Whether a delayed message of that queue or group had this dedup id, and now never runs.
  bool cancel(std::string_view queue_or_group, std::string_view dedup) {
    const int code =
        ee_dbq_timer_cancel(detail::without_nul(queue_or_group).c_str(), detail::without_nul(dedup).c_str());
    detail::check(code == EE_ERR_NO_MESSAGE ? EE_OK : code);
    return code == EE_OK;
  }
  // Does nothing unless the message wants a reply.
  void reply(std::string_view body, const Properties& properties = {}) {
    reply(only_message("reply"), body, properties);
  }
  void reply(const Message& request, std::string_view body, const Properties& properties = {}) {
    request.turn_to();
    set_for_next(properties);
    detail::check(ee_dbq_reply(body.data(), body.size()));
  }

  // Runs another service in this transaction, and returns its reply. Its reject or rollback is this one's.
  std::string call(std::string_view service, std::string_view body) {
    return call(only_message("call"), service, body);
  }
  std::string call(const Message& request, std::string_view service, std::string_view body) {
    request.turn_to();
    detail::check(
        ee_rpc_call(detail::without_nul(service).c_str(), body.data(), body.size(), nullptr, nullptr, EENOFLAGS));
    EEULONG length = 0;
    const char* answer = ee_rpc_reply(&length);
    return {answer, length};
  }

  void chained_commit() {
    check_may_commit();
    detail::check(ee_trn_chained_commit());
  }
  pg_conn* connection() {
    pg_conn* lent = ee_trn_connection();
    detail::check(lent == nullptr ? EE_ERR_ROLLBACK_ONLY : EE_OK);
    return lent;
  }

 private:
  friend class PqxxTransaction;
  friend struct detail::Serving;

  // A batch service is refused even when it has one message, so that its first test shows the mistake.
  [[nodiscard]] Message only_message(const char* call) const {
    static const EERPC_INTERFACE_TBL unused{};
    if (is_for_batch_)
      throw std::logic_error(std::string("in a batch service, ") + call + " takes a message as its first argument");
    return {{}, unused};
  }

  // Unlike a rollback that is marked at once, this gives way to whatever exception leaves the service.
  void forbid_commit(const char* why) { forbidden_because_ = why; }
  void check_may_commit() const {
    if (forbidden_because_ != nullptr) throw Rollback(forbidden_because_);
  }

  static void set_for_next(const Properties& properties) {
    for (const auto& [name, value] : properties)
      detail::check(ee_dbq_set_property(detail::without_nul(name).c_str(),
                                        detail::without_nul(value.text()).c_str(), value.type()));
  }

  static void put_to(std::string_view name, std::string_view body, EELONG kind, const PutOptions& options) {
    const auto text = [](const std::string& value) {
      return detail::without_nul(value).empty() ? nullptr : value.c_str();
    };
    const EEDBQ_PUT_OPTIONS plain{text(options.key),
                                  text(options.dedup),
                                  text(options.reply_to),
                                  text(options.correlation_id),
                                  static_cast<EEULONG>(options.delay.count()),
                                  static_cast<EEULONG>(options.expiry.count())};
    const std::string target = detail::without_nul(name);
    set_for_next(options.properties);
    detail::check(ee_dbq_timer_set(target.c_str(), body.data(), body.size(), kind | EE_QUEUED, &plain,
                                   detail::microseconds_of(options.due)));
  }

  const char* forbidden_because_ = nullptr;
  bool is_for_batch_ = false;
};
// NOLINTEND(readability-convert-member-functions-to-static)

namespace detail {

// <tpmon/pqxx.hpp> adds a serve() for the second tag, which knows that library's exceptions.
struct OwnExceptions {};
struct KnownExceptions : OwnExceptions {};

struct Serving {
  static void begin(Transaction& transaction, bool is_for_batch) { transaction.is_for_batch_ = is_for_batch; }
  static void end(const Transaction& transaction) { transaction.check_may_commit(); }
};

inline Batch batch_of(const EEDBQ_MESSAGE* messages, EEULONG count) {
  Batch batch;
  batch.reserve(count);
  for (EEULONG i = 0; i < count; ++i)
    batch.emplace_back(std::string_view(messages[i].body, messages[i].length), messages[i].details, i);
  return batch;
}

template <class Service, class Given>
void serve(Service service, const Given& given, OwnExceptions /*tag*/) {
  Transaction transaction;
  Serving::begin(transaction, std::is_same_v<Given, Batch>);
  try {
    service(transaction, given);
    Serving::end(transaction);
  } catch (const Reject& reject) {
    ee_trn_reject(reject.what());
  } catch (const Retry& retry) {
    ee_trn_retry_because(retry.after.count() > 0 ? static_cast<EEULONG>(retry.after.count()) : 0, retry.what());
  } catch (const Hold& hold) {
    ee_trn_hold(hold.what());
  } catch (const Rollback& rollback) {
    ee_trn_rollback_because(rollback.what());
  }
}

}  // namespace detail
}  // namespace tpmon
// NOLINTEND(readability-redundant-member-init)

// The symbol has a prefix, so that a service may be called `send` or `remove`. Definitions use the plain name.
#define TPMON_SERVICE(name)                                                         \
  static void tpmon_body_##name(tpmon::Transaction&, const tpmon::Message&);        \
  extern "C" __attribute__((visibility("default"))) void tpmon_service_##name(      \
      char* in, EEULONG* in_len, char*, EEULONG*, EERPC_INTERFACE_TBL* trninf) {    \
    tpmon::detail::serve(tpmon_body_##name, tpmon::Message({in, *in_len}, *trninf), \
                         tpmon::detail::KnownExceptions{});                         \
  }                                                                                 \
  static void tpmon_body_##name

// It is given up to `batch` messages at once. After a failure it is given fewer, until one message fails alone.
#define TPMON_BATCH_SERVICE(name)                                                                                  \
  static void tpmon_body_##name(tpmon::Transaction&, const tpmon::Batch&);                                         \
  extern "C" __attribute__((visibility("default"))) void tpmon_batch_service_##name(const EEDBQ_MESSAGE* messages, \
                                                                                    EEULONG count) {               \
    tpmon::detail::serve(tpmon_body_##name, tpmon::detail::batch_of(messages, count),                              \
                         tpmon::detail::KnownExceptions{});                                                        \
  }                                                                                                                \
  static void tpmon_body_##name
