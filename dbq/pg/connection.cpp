#include "dbq/pg/connection.hpp"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "base/sqlstates.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "dbq/pg/record.hpp"

namespace tpmon::dbq {
namespace {

// At a higher level of messages, the server would not say that a commit was cancelled.
std::string set_own_settings(const std::string& scope) {
  std::string statements;
  for (const char* setting :
       {"search_path = pg_catalog, pg_temp", "client_min_messages = warning", "standard_conforming_strings = on",
        "array_nulls = on", "DateStyle = ISO", "jit = off"}) {
    statements += "SET " + scope + " " + setting + ";";
  }
  return statements;
}

std::string first_line(const char* message) {
  const std::string_view text = message;
  return std::string(trim(text.substr(0, text.find('\n'))));
}

// libpq gives a line for each host that it tried, with indented advice between them.
std::string each_hosts_failure(const char* message) {
  std::string failures;
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && line[0] != '\t') failures += (failures.empty() ? "" : "; ") + line;
  }
  return failures;
}

using ParsedOptions = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

ParsedOptions parse_connection_string(const std::string& database) {
  ParsedOptions options(PQconninfoParse(database.c_str(), nullptr), PQconninfoFree);
  // libpq's own complaint quotes the string, and with it any password.
  if (!options) {
    throw Error(Reason::usage, "the database's name is not a PostgreSQL connection string",
                "Write embedded, postgresql://USER@HOST:PORT/NAME or \"host=HOST dbname=NAME\".");
  }
  return options;
}

// Whether the server refused the role or the database. libpq keeps no SQLSTATE of a failed connection, so this
// tries once more, with the code in place of the server's translated words.
bool refused_for_good(PGconn* failed) {
  if (PQconnectionNeedsPassword(failed) != 0) return true;
  PQsetErrorVerbosity(failed, PQERRORS_SQLSTATE);
  PQreset(failed);
  std::istringstream lines(PQerrorMessage(failed));
  for (std::string line; std::getline(lines, line);) {
    for (const char* state : {" 28000", " 28P01", " 3D000", " 42501"}) {
      if (line.ends_with(state)) return true;
    }
  }
  return false;
}

// PostgreSQL counts characters, from 1.
std::string line_at(const std::string& text, long position) {
  const int utf8 = pg_char_to_encoding("UTF8");
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size() && position > 1; at += PQmblenBounded(&text[at], utf8), --position) {
    if (text[at] == '\n') start = at + 1;
  }
  return first_line(&text[start]);
}

}  // namespace

void Result::Clear::operator()(pg_result* result) const {
  PQclear(result);
}

int Result::rows() const {
  return PQntuples(native());
}

int Result::columns() const {
  return PQnfields(native());
}

std::int64_t Result::affected_rows() const {
  return std::strtoll(PQcmdTuples(native()), nullptr, 10);
}

bool Result::is_null(int row, int column) const {
  return PQgetisnull(native(), row, column) != 0;
}

std::string_view Result::bytes(int row, int column) const {
  return {PQgetvalue(native(), row, column), static_cast<std::size_t>(PQgetlength(native(), row, column))};
}

std::vector<std::string> Result::texts() const {
  std::vector<std::string> values(rows());
  for (int row = 0; row < rows(); ++row) values[row] = text(row);
  return values;
}

const char* Result::c_string(int row, int column) const {
  return is_null(row, column) ? nullptr : PQgetvalue(native(), row, column);
}

std::int64_t Result::integer(int row, int column) const {
  const std::string_view value = bytes(row, column);
  return PQfformat(native(), column) == 0 ? std::strtoll(value.data(), nullptr, 10) : binary_integer(value);
}

bool Result::boolean(int row, int column) const {
  const std::string_view value = bytes(row, column);
  return value == "t" || value == "\x01";
}

void Connection::Finish::operator()(pg_conn* connection) const {
  PQfinish(connection);
}

Connection::Connection(const std::string& database, const std::string& application, Settings own) {
  parse_connection_string(database);
  // The user's string overrides what stands before dbname. The keepalives find a dead server within 15 s.
  const std::array<std::pair<const char*, const char*>, 10> settings{
      {{"connect_timeout", "5"},
       {"keepalives_idle", "5"},
       {"keepalives_interval", "2"},
       {"keepalives_count", "5"},
       {"tcp_user_timeout", "15000"},
       {"target_session_attrs", "read-write"},
       {"fallback_application_name", application.c_str()},
       {"dbname", database.c_str()},
       {"client_encoding", "UTF8"},
       {nullptr, nullptr}}};
  std::array<const char*, settings.size()> keys{};
  std::array<const char*, settings.size()> values{};
  for (std::size_t i = 0; i < settings.size(); ++i) std::tie(keys[i], values[i]) = settings[i];
  const auto started = std::chrono::steady_clock::now();
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
  if (PQstatus(native()) != CONNECTION_OK) {
    const std::string message = "cannot reach the database: " + each_hosts_failure(PQerrorMessage(native()));
    // A server that refuses does so at once. One that is silent must not be waited for twice.
    if (std::chrono::steady_clock::now() - started < std::chrono::seconds(2) && refused_for_good(native())) {
      throw Error(Reason::refused, message, "Check the database's name, the role and its password.");
    }
    throw Error(Reason::unreachable, message, "Check that PostgreSQL is running there, then run this again.");
  }
  constexpr int oldest_version = 140'000;
  if (PQserverVersion(native()) < oldest_version) {
    throw Error(Reason::refused, "tpmon needs PostgreSQL 14 or later, and this server is older");
  }
  watch_ = std::make_shared<SocketWatch>(socket());
  receive_notices();
  use(own);
}

void Connection::use(Settings settings) {
  if (settings == Settings::whole_session) script(set_own_settings("SESSION"));
  settings_ = settings;
}

std::string Connection::local_settings() const {
  return settings_ == Settings::each_transaction ? set_own_settings("LOCAL") : "";
}

bool Connection::needs_transaction() const {
  return settings_ == Settings::each_transaction && PQtransactionStatus(native()) == PQTRANS_IDLE;
}

void Connection::receive_notices() {
  const PQnoticeReceiver receive = [](void* state, const PGresult* notice) {
    auto& notices = *static_cast<Notices*>(state);
    // Cancelling a commit that waits for a standby makes it succeed, with only this warning to tell.
    const char* source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (source != nullptr && std::string_view(source) == "SyncRepWaitForLSN") notices.unreplicated_commit = true;
    if (!notices.handler || !notices.handler(notice)) notices.standard(nullptr, notice);
  };
  notices_->standard = PQsetNoticeReceiver(native(), receive, notices_.get());
}

void Connection::await_reply() {
  while (patience_ && PQisBusy(native()) != 0) {
    pollfd readable{socket(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(patience_->count())) == 0) {
      watch_->cut();
      throw Error(Reason::unreachable, "the database has not answered for " + format_duration(*patience_));
    }
    if (PQconsumeInput(native()) == 0) return;
  }
}

void Connection::check_replicated() {
  if (std::exchange(notices_->unreplicated_commit, false)) {
    throw Error(Reason::unreachable,
                "the commit was cancelled while it waited for a synchronous standby, so a failover may undo it");
  }
}

// The last result of what was sent.
Result Connection::collect(int sent) {
  if (sent == 0) throw lost();
  notices_->unreplicated_commit = false;
  std::optional<Error> failure;
  Result last;
  while (true) {
    await_reply();
    Result next(PQgetResult(native()));
    if (next.native() == nullptr) break;
    if (!failure) failure = error_of(next.native());
    last = std::move(next);
  }
  if (failure) throw Error(*failure);
  check_replicated();
  return last;
}

Result Connection::query(const std::string& sql, const Params& params, Format format) {
  return query_while(
      sql, params, [] {}, format);
}

Result Connection::query_while(const std::string& sql, const Params& params, const std::function<void()>& meanwhile,
                               Format format) {
  if (needs_transaction()) {
    Transaction transaction(*this);
    Result result = query_while(sql, params, meanwhile, format);
    transaction.commit();
    return result;
  }
  const WireParams wire(params);
  const SocketWatch::Wait wait(*watch_);
  const int sent = PQsendQueryParams(native(), sql.c_str(), wire.count, nullptr, wire.values.data(),
                                     wire.lengths.data(), wire.formats.data(), static_cast<int>(format));
  meanwhile();
  return collect(sent);
}

Result Connection::recurring(const std::string& sql, const Params& params, Format format) {
  if (settings_ != Settings::whole_session) return query(sql, params, format);
  const WireParams wire(params);
  const SocketWatch::Wait wait(*watch_);
  auto known = prepared_.find(sql);
  if (known == prepared_.end()) {
    const std::string name = "recurring_" + std::to_string(prepared_.size());
    collect(PQsendPrepare(native(), name.c_str(), sql.c_str(), 0, nullptr));
    known = prepared_.emplace(sql, name).first;
  }
  return collect(PQsendQueryPrepared(native(), known->second.c_str(), wire.count, wire.values.data(),
                                     wire.lengths.data(), wire.formats.data(), static_cast<int>(format)));
}

void Connection::stream(const std::string& sql, const Params& params,
                        const std::function<void(const Result&)>& each_row) {
  if (needs_transaction()) {
    Transaction transaction(*this);
    stream(sql, params, each_row);
    return transaction.commit();
  }
  const WireParams wire(params);
  if (PQsendQueryParams(native(), sql.c_str(), wire.count, nullptr, wire.values.data(), wire.lengths.data(),
                        wire.formats.data(), static_cast<int>(Format::binary)) == 0) {
    throw lost();
  }
  PQsetSingleRowMode(native());
  std::optional<Error> failure;
  while (true) {
    await_reply();
    const Result row(PQgetResult(native()));
    if (row.native() == nullptr) break;
    if (!failure) failure = error_of(row.native());
    if (!failure && row.rows() > 0) each_row(row);
  }
  if (failure) throw Error(*failure);
}

void Connection::script(const std::string& sql) {
  const SocketWatch::Wait wait(*watch_);
  collect(PQsendQuery(native(), sql.c_str()));
}

std::vector<Notification> Connection::notifications() {
  if (PQconsumeInput(native()) == 0) throw lost();
  std::vector<Notification> arrived;
  while (const std::unique_ptr<PGnotify, decltype(&PQfreemem)> each{PQnotifies(native()), PQfreemem}) {
    arrived.push_back({each->relname, each->extra});
  }
  return arrived;
}

// libpq's own idea of it is a pooler's invention, if there is one.
int Connection::backend() {
  return query("SELECT pg_catalog.pg_backend_pid()").as<int>();
}

int Connection::socket() const {
  return PQsocket(native());
}

std::map<std::string, std::string> Connection::environment() const {
  std::map<std::string, std::string> variables;
  const ParsedOptions options(PQconninfo(native()), PQconninfoFree);
  for (const PQconninfoOption* each = options.get(); each != nullptr && each->keyword != nullptr; ++each) {
    if (each->envvar != nullptr) variables[each->envvar] = each->val == nullptr ? "" : each->val;
  }
  // Other drivers take neither a list of hosts nor a service file, and do not fall back from TLS.
  variables["PGHOST"] = PQhost(native());
  variables["PGPORT"] = PQport(native());
  variables["PGPASSWORD"] = PQpass(native());
  variables["PGHOSTADDR"] = variables["PGSERVICE"] = "";
  if (PQsslInUse(native()) == 0) variables["PGSSLMODE"] = "disable";
  return variables;
}

std::string Connection::storable(std::string_view text) {
  constexpr std::size_t longest_bytes = 2000;
  std::string result =
      valid_utf8(printable(text.substr(0, longest_bytes))) + (text.size() > longest_bytes ? "..." : "");
  const char* encoding = PQparameterStatus(native(), "server_encoding");
  const bool is_ascii = std::ranges::all_of(result, [](unsigned char byte) { return byte < 0x80; });
  if (is_ascii || encoding == nullptr || std::string_view(encoding) == "UTF8") return result;
  Array characters(Array::Of::bytea);
  for (std::string_view rest = result; !rest.empty();) {
    const auto length = static_cast<std::size_t>(PQmblen(&rest.front(), pg_char_to_encoding("UTF8")));
    characters.add(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return query("SELECT dbq_store.storable($1)", {characters}).text();
}

std::optional<Error> Connection::error_of(const pg_result* result) const {
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return std::nullopt;
  const auto field = [&](char code) {
    const char* value = PQresultErrorField(result, code);
    return std::string(value == nullptr ? "" : value);
  };
  const std::string state = field(PG_DIAG_SQLSTATE);
  const std::string severity = field(PG_DIAG_SEVERITY_NONLOCALIZED);
  if (state.empty() || severity != "ERROR") {
    const std::string cause = state.empty() ? first_line(PQerrorMessage(native())) : field(PG_DIAG_MESSAGE_PRIMARY);
    return Error(Reason::unreachable, "lost the database connection: " + cause, {}, state);
  }
  Error error(reason_for_sqlstate(state), field(PG_DIAG_MESSAGE_PRIMARY), field(PG_DIAG_MESSAGE_HINT), state);
  if (const std::string position = field(PG_DIAG_INTERNAL_POSITION); !position.empty())
    error.sql_line = line_at(field(PG_DIAG_INTERNAL_QUERY), std::stol(position));
  return error;
}

Error Connection::lost() const {
  return *error_of(nullptr);
}

Transaction::Transaction(Connection& connection, Kind kind) : connection_(connection) {
  connection_.script((kind == ordinary ? "BEGIN ISOLATION LEVEL READ COMMITTED;"
                                       : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;") +
                     connection_.local_settings());
}

Transaction::~Transaction() {
  try {
    if (open_) connection_.script("ROLLBACK");
  } catch (const Error&) {
    // The connection is gone, and the server rolls back.
  }
}

void Transaction::commit() {
  open_ = false;
  connection_.script("COMMIT");
}

void in_savepoint(Connection& connection, const std::function<void()>& work) {
  connection.script("SAVEPOINT work");
  try {
    work();
  } catch (const Error& error) {
    if (error.reason() != Reason::unreachable) connection.script("ROLLBACK TO work; RELEASE work");
    throw;
  }
  connection.script("RELEASE work");
}

Result commit_one(Connection& connection, const std::string& sql, const Params& params) {
  Transaction transaction(connection);
  Result result = connection.query(sql, params);
  transaction.commit();
  return result;
}

void await_standbys(Connection& connection) {
  commit_one(connection, "SELECT setval('dbq_store.barrier', 1)");
}

// A pooler reuses either the session that was freed last, which two clients then share, or each in turn, so
// that one client's changes. Other traffic may hide that once, so it is tried several times.
bool sessions_are_pooled(const std::string& database) {
  Connection one(database);
  Connection other(database);
  const auto session = [](Connection& connection) {
    connection.set_patience(std::chrono::seconds(10));
    return connection.backend();
  };
  const int first = session(one);
  for (int round = 0; round < 8; ++round) {
    if (session(one) != first || session(other) == first) return true;
  }
  return false;
}

std::string without_password(const std::string& database) {
  const ParsedOptions options = parse_connection_string(database);
  std::ostringstream result;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr || std::string_view(option->dispchar) == "*") continue;
    result << (result.tellp() == 0 ? "" : " ") << option->keyword << '=' << std::quoted(option->val, '\'');
  }
  return result.str();
}

}  // namespace tpmon::dbq
