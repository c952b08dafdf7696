#pragma once

// The one adapter over libpq. A connection belongs to one thread and never reconnects: once a call has thrown
// Error(Reason::unreachable), make a new one.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "dbq/pg/params.hpp"
#include "dbq/pg/socket_watch.hpp"

struct pg_conn;
struct pg_result;

namespace tpmon::dbq {

enum class Format { text = 0, binary = 1 };

class Result {
 public:
  Result() = default;
  explicit Result(pg_result* result) : result_(result) {}

  [[nodiscard]] int rows() const;
  [[nodiscard]] int columns() const;
  [[nodiscard]] std::int64_t affected_rows() const;

  [[nodiscard]] bool is_null(int row, int column) const;
  [[nodiscard]] std::string_view bytes(int row, int column) const;
  [[nodiscard]] std::string text(int row = 0, int column = 0) const { return std::string(bytes(row, column)); }
  // The first column.
  [[nodiscard]] std::vector<std::string> texts() const;
  // Null for NULL.
  [[nodiscard]] const char* c_string(int row, int column) const;
  // These read either format, and NULL as zero. A binary timestamp reads as its microseconds.
  [[nodiscard]] std::int64_t integer(int row = 0, int column = 0) const;
  [[nodiscard]] bool boolean(int row = 0, int column = 0) const;
  // As an id, or a narrower number.
  template <class Number>
  [[nodiscard]] Number as(int row = 0, int column = 0) const {
    return static_cast<Number>(integer(row, column));
  }

  [[nodiscard]] pg_result* native() const { return result_.get(); }

 private:
  struct Clear {
    void operator()(pg_result* result) const;
  };
  std::unique_ptr<pg_result, Clear> result_;
};

struct Notification {
  std::string channel;
  std::string payload;
};

// tpmon's statements need certain settings, above all a search path with no other role's functions in it. This is
// how a connection gets them.
enum class Settings {
  as_configured,     // It does not.
  each_transaction,  // The session may be a pooler's or a service's, so a lone query gets a transaction too.
  whole_session,     // It is this connection's alone. Its recurring statements are prepared.
};

class Connection {
 public:
  explicit Connection(const std::string& database, const std::string& application = "tpmon",
                      Settings own = Settings::as_configured);

  Result query(const std::string& sql, const Params& params = {}, Format format = Format::text);
  // The same, calling `meanwhile` while the server works.
  Result query_while(const std::string& sql, const Params& params, const std::function<void()>& meanwhile,
                     Format format = Format::text);
  // The same, for what a monitor runs all day. With Settings::whole_session it is prepared on first use.
  Result recurring(const std::string& sql, const Params& params = {}, Format format = Format::text);
  // Hands over one row at a time, so that a result of any size takes little memory.
  void stream(const std::string& sql, const Params& params, const std::function<void(const Result&)>& each_row);
  // Any number of statements.
  void script(const std::string& sql);

  // With a patience, a query or script that has no reply for that long loses the connection.
  void set_patience(std::optional<std::chrono::milliseconds> patience) { patience_ = patience; }
  void use(Settings settings);
  // What gives the open transaction those settings. It is empty if nothing need.
  [[nodiscard]] std::string local_settings() const;
  [[nodiscard]] const std::shared_ptr<SocketWatch>& watch() const { return watch_; }
  // The handler sees each notice first, and returns whether it has dealt with it.
  void on_notice(std::function<bool(const pg_result*)> handler) { notices_->handler = std::move(handler); }

  // Those that have arrived; it does not wait.
  std::vector<Notification> notifications();
  [[nodiscard]] int socket() const;
  // The server's process.
  [[nodiscard]] int backend();

  // libpq's environment variables, with the values that lead another program to this server as this role.
  [[nodiscard]] std::map<std::string, std::string> environment() const;

  // Arbitrary bytes as text that this database will store: bounded, on one line, in a valid encoding.
  [[nodiscard]] std::string storable(std::string_view text);

  // The error that a result reports, if any.
  [[nodiscard]] std::optional<Error> error_of(const pg_result* result) const;
  [[nodiscard]] Error lost() const;
  // Throws Error(Reason::unreachable) if the last commit ended without its synchronous standby.
  void check_replicated();
  [[nodiscard]] pg_conn* native() const { return connection_.get(); }

 private:
  struct Finish {
    void operator()(pg_conn* connection) const;
  };
  struct Notices {
    std::function<bool(const pg_result*)> handler;
    void (*standard)(void*, const pg_result*) = nullptr;
    bool unreplicated_commit = false;
  };

  void receive_notices();
  void await_reply();
  Result collect(int sent);
  [[nodiscard]] bool needs_transaction() const;

  std::unique_ptr<Notices> notices_ = std::make_unique<Notices>();
  std::unique_ptr<pg_conn, Finish> connection_;
  std::shared_ptr<SocketWatch> watch_;
  std::optional<std::chrono::milliseconds> patience_;
  Settings settings_ = Settings::as_configured;
  std::map<std::string, std::string> prepared_;
};

// READ COMMITTED, whatever the role's default, or read-only with one snapshot. Rolls back unless committed.
class Transaction {
 public:
  enum Kind { ordinary, one_snapshot };

  explicit Transaction(Connection& connection, Kind kind = ordinary);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Connection& connection_;
  bool open_ = true;
};

// If the work throws an Error, what it did is undone and the open transaction goes on.
void in_savepoint(Connection& connection, const std::function<void()>& work);

// One statement in a Transaction of its own.
Result commit_one(Connection& connection, const std::string& sql, const Params& params = {});

// Returns once all that this server has committed so far is on its synchronous standbys, if it has any.
void await_standbys(Connection& connection);

// Whether a pooler stands in between that gives each transaction any session that it likes.
bool sessions_are_pooled(const std::string& database);

// The connection string without its passwords, fit to store or show.
std::string without_password(const std::string& database);

}  // namespace tpmon::dbq
