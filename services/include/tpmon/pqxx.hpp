#pragma once

// tpmon for programs that use libpqxx 6.4 or 7.10. It is header-only: link with libpqxx and libpq.
//
// Any program puts and gets inside its own transaction:
//
//   pqxx::work work(connection);
//   tpmon::put(work, "PAY", body, {.key = "a-42"});
//
// A service runs libpqxx code inside the monitor's transaction:
//
//   tpmon::PqxxTransaction work(tx);

#include <arpa/inet.h>
#include <libpq-fe.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <pqxx/pqxx>
#include <string>
#include <string_view>
#include <tpmon/service.hpp>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): empty braces spare callers a warning for the members that they
// leave out.
namespace tpmon {

// What get() returns: a row of dbq.message. An absent text is empty.
struct StoredMessage {
  std::int64_t id = 0;
  std::string queue;
  std::int64_t seq = 0;
  std::string body;
  std::string key;
  std::string dedup;
  std::string correlation_id;
  std::string reply_to;
  std::string sender;
  std::chrono::system_clock::time_point put_at;
  int attempt = 0;
  std::string job;
  std::int64_t record = 0;
  std::string topic;
  Properties properties;
};

struct GetOptions {
  int most = 1;
  std::string correlation_id{};
  std::chrono::milliseconds wait{0};  // For the first message.
};

// The keys and the dedup ids run parallel to the bodies, or are left empty. An empty text is left out.
struct PutManyOptions {
  std::vector<std::string> keys{};
  std::vector<std::string> dedups{};
  std::chrono::milliseconds delay{0};
  std::chrono::milliseconds expiry{0};
  std::string reply_to{};
  std::string correlation_id{};
  Properties properties{};
  std::optional<std::chrono::system_clock::time_point> due{};  // In place of a delay.
};

namespace detail {

// Texts travel in binary too, so that the server refuses a NUL byte where libpq would cut the text short.
#if PQXX_VERSION_MAJOR >= 7
inline std::basic_string_view<std::byte> binary(std::string_view data) {
  return {reinterpret_cast<const std::byte*>(data.empty() ? "" : data.data()), data.size()};
}

inline std::string bytes_of(const pqxx::field& field) {
  const auto data = field.as<std::basic_string<std::byte>>();
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

#else
inline pqxx::binarystring binary(std::string_view data) {
  return {data.empty() ? "" : data.data(), data.size()};
}

inline std::string bytes_of(const pqxx::field& field) {
  return pqxx::binarystring(field).str();
}
#endif

template <class... Args>
pqxx::result run(pqxx::transaction_base& work, const std::string& sql, const Args&... args) {
  // Only a statement with no values refuses a transaction that has ended, or in libpqxx 6 begins a subtransaction.
  work.exec("");
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR < 710
  return work.exec_params(sql, args...);
#else
  return work.exec(sql, pqxx::params{args...});
#endif
}

enum class Element : std::uint8_t { bytea = 17, text = 25 };

// PostgreSQL's binary form of an array. An empty text is NULL.
inline std::string binary_array(Element type, const std::vector<std::string>& values) {
  std::string array;
  const auto add = [&](std::size_t number) {
    const std::uint32_t word = htonl(static_cast<std::uint32_t>(number));
    array.append(reinterpret_cast<const char*>(&word), sizeof word);
  };
  constexpr std::size_t dimensions = 1;
  constexpr std::size_t flags = 0;
  constexpr std::size_t first_index = 1;
  constexpr std::size_t null_length = UINT32_MAX;
  for (const std::size_t word : {dimensions, flags, static_cast<std::size_t>(type), values.size(), first_index})
    add(word);
  for (const std::string& value : values) {
    add(type == Element::text && value.empty() ? null_length : value.size());
    array += value;
  }
  return array;
}

inline std::string unless_empty(const char* name, int place) {
  return std::string(", ") + name + " => NULLIF($" + std::to_string(place) + "::text, '')";
}

inline std::string unless_zero(const char* name, int place) {
  return std::string(", ") + name + " => NULLIF($" + std::to_string(place) + "::bigint, 0) * interval '1 ms'";
}

inline std::string due_unless_zero(int place) {
  return ", due => timestamptz 'epoch' + NULLIF($" + std::to_string(place) + "::bigint, 0) * interval '1 us'";
}

// Each is its name, a NUL, the digit of its type, its value and a NUL.
inline Properties unpack_properties(std::string_view packed) {
  Properties properties;
  const auto next = [&] {
    std::string part(packed.substr(0, packed.find('\0')));
    packed.remove_prefix(part.size() + 1);
    return part;
  };
  while (!packed.empty()) {
    const std::string name = next();
    const std::string value = next();
    properties[name] = Property(value.substr(1), value[0] - '0');
  }
  return properties;
}

// For the argument that properties_from() writes: a name, then the digit of its type and its value.
inline std::string property_array(const Properties& properties) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : properties)
    parts.insert(parts.end(), {name, std::to_string(value.type()) + value.text()});
  return binary_array(Element::text, parts);
}

inline std::string properties_from(int place) {
  return ", properties => (SELECT jsonb_object_agg(coalesce(part[n], ''), CASE WHEN left(part[n + 1], 1) = '0'"
         " THEN to_jsonb(substr(part[n + 1], 2)) ELSE substr(part[n + 1], 2)::jsonb END) FROM (SELECT $" +
         std::to_string(place) + "::text[]) given(part), generate_series(1, cardinality(part), 2) n)";
}

inline std::optional<std::int64_t> put_with(const std::string& function, pqxx::transaction_base& work,
                                            std::string_view target, std::string_view body,
                                            const PutOptions& options) {
  const std::string call = "SELECT dbq." + function + "($1::text, $2::bytea" + unless_empty("key", 3) +
                           unless_empty("dedup", 4) + unless_empty("reply_to", 5) +
                           unless_empty("correlation_id", 6) + unless_zero("expiry", 7) + properties_from(8);
  const auto run_with = [&](const std::string& rest, const auto&... more) {
    return run(work, call + rest + ")", binary(target), binary(body), binary(options.key), binary(options.dedup),
               binary(options.reply_to), binary(options.correlation_id), options.expiry.count(),
               binary(property_array(options.properties)), more...);
  };
  const pqxx::result answer = options.delay.count() == 0 && !options.due
                                  ? run_with("")
                                  : run_with(unless_zero("delay", 9) + due_unless_zero(10), options.delay.count(),
                                             microseconds_of(options.due));
  return answer[0][0].is_null() ? std::nullopt : std::optional(answer[0][0].as<std::int64_t>());
}

}  // namespace detail

// Each call is the SQL function of its name, and returns what that returns. A refusal is a pqxx::sql_error.

// The message's seq, 0 for a delayed message, or nothing for a duplicate.
inline std::optional<std::int64_t> put(pqxx::transaction_base& work, std::string_view queue, std::string_view body,
                                       const PutOptions& options = {}) {
  return detail::put_with("put", work, queue, body, options);
}

inline std::optional<std::int64_t> put_group(pqxx::transaction_base& work, std::string_view group,
                                             std::string_view body, const PutOptions& options = {}) {
  return detail::put_with("put_group", work, group, body, options);
}

// How many subscriptions' queues took it, or nothing for a duplicate.
inline std::optional<std::int64_t> publish(pqxx::transaction_base& work, std::string_view topic,
                                           std::string_view body, const PutOptions& options = {}) {
  if (options.delay.count() != 0 || options.due) throw pqxx::argument_error("a publication cannot have a delay");
  return detail::put_with("publish", work, topic, body, options);
}

// How many were not duplicates.
inline std::int64_t put_many(pqxx::transaction_base& work, std::string_view queue,
                             const std::vector<std::string>& bodies, const PutManyOptions& options = {}) {
  using namespace detail;
  return run(work,
             "SELECT dbq.put_many($1::text, $2::bytea[], NULLIF($3::text[], '{}'), NULLIF($4::text[], '{}')" +
                 unless_zero("delay", 5) + unless_zero("expiry", 6) + unless_empty("reply_to", 7) +
                 unless_empty("correlation_id", 8) + properties_from(9) + due_unless_zero(10) + ")",
             binary(queue), binary(binary_array(Element::bytea, bodies)),
             binary(binary_array(Element::text, options.keys)), binary(binary_array(Element::text, options.dedups)),
             options.delay.count(), options.expiry.count(), binary(options.reply_to),
             binary(options.correlation_id), binary(property_array(options.properties)),
             microseconds_of(options.due))[0][0]
      .as<std::int64_t>();
}

// Whether a delayed message of that queue or group had this dedup id, and now never runs.
inline bool cancel(pqxx::transaction_base& work, std::string_view queue_or_group, std::string_view dedup) {
  return detail::run(work, "SELECT dbq.cancel($1::text, $2::text)", detail::binary(queue_or_group),
                     detail::binary(dedup))[0][0]
      .as<bool>();
}

// The messages are removed when the transaction commits.
inline std::vector<StoredMessage> get(pqxx::transaction_base& work, std::string_view queue,
                                      const GetOptions& options = {}) {
  using namespace detail;
  // The body is given in hex whatever bytea_output is, since libpqxx 7 reads no other form.
  const pqxx::result rows =
      run(work,
          "SELECT id, queue, seq, E'\\\\x' || encode(body, 'hex') AS body, key, dedup, correlation_id, reply_to, "
          "sender,"
          " (extract(epoch FROM put_at) * 1000000)::bigint AS put_at, attempt, job, record, topic, E'\\\\x' || "
          "coalesce(("
          "SELECT string_agg(encode(convert_to(p.key, 'UTF8'), 'hex') || CASE jsonb_typeof(p.value) WHEN 'string' "
          "THEN '0030'"
          " WHEN 'number' THEN '0031' ELSE '0032' END || encode(convert_to(p.value #>> '{}', 'UTF8'), 'hex') || "
          "'00', '')"
          " FROM jsonb_each(properties) p), '') AS properties"
          " FROM dbq.get($1::text, $2::integer" +
              unless_empty("correlation_id", 3) + unless_zero("wait", 4) + ")",
          binary(queue), options.most, binary(options.correlation_id), options.wait.count());
  std::vector<StoredMessage> messages;
  messages.reserve(rows.size());
  for (const auto& row : rows) {
    const auto text = [&](const char* column) { return std::string(row[column].c_str()); };
    const auto number = [&](const char* column) { return row[column].as(std::int64_t{0}); };
    messages.push_back(
        {.id = number("id"),
         .queue = text("queue"),
         .seq = number("seq"),
         .body = bytes_of(row["body"]),
         .key = text("key"),
         .dedup = text("dedup"),
         .correlation_id = text("correlation_id"),
         .reply_to = text("reply_to"),
         .sender = text("sender"),
         .put_at = std::chrono::system_clock::time_point(std::chrono::microseconds(number("put_at"))),
         .attempt = static_cast<int>(number("attempt")),
         .job = text("job"),
         .record = number("record"),
         .topic = text("topic"),
         .properties = unpack_properties(bytes_of(row["properties"]))});
  }
  return messages;
}

namespace detail {

// libpqxx puts its own notice processor on a connection, and leaves it there.
class NoticeProcessorKeeper {
 public:
  explicit NoticeProcessorKeeper(PGconn* connection)
      : connection_(connection), processor_(PQsetNoticeProcessor(connection, nullptr, nullptr)) {}
  NoticeProcessorKeeper(const NoticeProcessorKeeper&) = delete;
  NoticeProcessorKeeper& operator=(const NoticeProcessorKeeper&) = delete;
  ~NoticeProcessorKeeper() { PQsetNoticeProcessor(connection_, processor_, nullptr); }

 private:
  PGconn* connection_;
  PQnoticeProcessor processor_;
};

// A libpqxx connection over the monitor's, which it never closes or opens again.
#if PQXX_VERSION_MAJOR >= 7
class BorrowedConnection {
 public:
  explicit BorrowedConnection(PGconn* lent)
      : keeper_(lent), connection_(pqxx::connection::seize_raw_connection(lent)) {}
  ~BorrowedConnection() { static_cast<void>(std::move(connection_).release_raw_connection()); }
  pqxx::connection& borrowed() { return connection_; }

 private:
  NoticeProcessorKeeper keeper_;
  pqxx::connection connection_;
};
#else
class BorrowedConnection {
 public:
  explicit BorrowedConnection(PGconn* lent) : keeper_(lent), policy_(lent), connection_(policy_) {}
  pqxx::connection_base& borrowed() { return connection_; }

 private:
  class Policy : public pqxx::connectionpolicy {
   public:
    explicit Policy(PGconn* lent) : pqxx::connectionpolicy(""), lent_(lent) {}
    handle do_startconnect(handle /*current*/) override { return lent_; }
    handle do_disconnect(handle /*current*/) noexcept override { return nullptr; }

   private:
    PGconn* lent_;
  };

  class Connection : public pqxx::connection_base {
   public:
    explicit Connection(Policy& policy) : pqxx::connection_base(policy) { init(); }
    ~Connection() { close(); }
  };

  NoticeProcessorKeeper keeper_;
  Policy policy_;
  Connection connection_;
};
#endif

// A new libpqxx connection has prepared nothing, so the session must not have either.
inline PGconn* lend_afresh(Transaction& transaction) {
  transaction.exec("SELECT dbq.deallocate_as_monitor()");
  return transaction.connection();
}

// What a message's data can cause is a counted rollback, as it is for Transaction's own calls.
template <class Service, class Given>
void serve(Service service, const Given& messages, KnownExceptions /*tag*/) {
  const auto with_rollbacks = [service](Transaction& transaction, const Given& given) {
    try {
      service(transaction, given);
    } catch (const pqxx::failure& error) {
      throw Rollback(error.what());
    } catch (const pqxx::conversion_error& error) {
      throw Rollback(error.what());
    } catch (const pqxx::range_error& error) {
      throw Rollback(error.what());
    }
  };
  serve(with_rollbacks, messages, OwnExceptions{});
}

}  // namespace detail

// The service's transaction, for code that takes a pqxx::transaction_base or a pqxx::dbtransaction. The monitor
// commits it when the service returns, so commit() only ends this object's use. abort() marks a counted rollback,
// and so does an exception that ends it before commit(), even if the service catches that.
// Have one at a time, and let it end before the service returns.
class PqxxTransaction : private detail::BorrowedConnection, public pqxx::dbtransaction {
 public:
  explicit PqxxTransaction(Transaction& transaction)
      :
#if PQXX_VERSION_MAJOR >= 7
        detail::BorrowedConnection(detail::lend_afresh(transaction)),
        pqxx::dbtransaction(borrowed()),
        transaction_(transaction) {
    register_transaction();
  }
  ~PqxxTransaction() noexcept override {
    note_end();
    close();
  }
#else
        pqxx::internal::namedclass("transaction"),
        detail::BorrowedConnection(detail::lend_afresh(transaction)),
        pqxx::dbtransaction(borrowed()),
        transaction_(transaction) {
    Begin();
  }
  ~PqxxTransaction() noexcept override {
    note_end();
    End();
  }
#endif

 private:
#if PQXX_VERSION_MAJOR < 7
  void do_begin() override {}
#endif
  void do_commit() override {
    committed_ = true;
  }
  void do_abort() override {
    if (!ending_) ee_trn_rollback_because("the service aborted its libpqxx transaction");
  }
  // An exception that goes on to leave the service has its own effect.
  void note_end() {
    ending_ = true;
    if (!committed_ && std::uncaught_exceptions() > exceptions_at_start_)
      transaction_.forbid_commit("an exception ended the service's libpqxx transaction, and the service went on");
  }

  Transaction& transaction_;
  const int exceptions_at_start_ = std::uncaught_exceptions();
  bool committed_ = false;
  bool ending_ = false;
};

}  // namespace tpmon
// NOLINTEND(readability-redundant-member-init)
