#include "tests/support/session.hpp"

#include <sys/socket.h>

#include <future>
#include <pqxx/pqxx>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace tpmon::test {
namespace {

// libpqxx gives the server's whole report: "ERROR:  message", and then lines for the other fields.
std::string primary_message(const std::string& report) {
  const std::size_t label_end = report.find(":  ");
  const std::string line = report.substr(0, report.find('\n'));
  return label_end < line.size() ? line.substr(label_end + 3) : line;
}

template <class Call>
auto translating_errors(Call call) {
#ifdef __SANITIZE_ADDRESS__
  // libpqxx 6.4 leaks a statement's result when it finds the connection lost.
  const __lsan::ScopedDisabler not_ours;
#endif
  try {
    return call();
  } catch (const pqxx::broken_connection& error) {
    throw Disconnected(error.what());
  } catch (const pqxx::insufficient_privilege& error) {
    // libpqxx 6 gives these three no SQLSTATE.
    throw DatabaseError(primary_message(error.what()), "42501");
  } catch (const pqxx::serialization_failure& error) {
    throw DatabaseError(primary_message(error.what()), "40001");
  } catch (const pqxx::deadlock_detected& error) {
    throw DatabaseError(primary_message(error.what()), "40P01");
  } catch (const pqxx::sql_error& error) {
    const std::string& state = error.sqlstate();
    if (state.empty() || state.starts_with("57P")) throw Disconnected(error.what());
    throw DatabaseError(primary_message(error.what()), state);
  } catch (const pqxx::failure& error) {
    throw Disconnected(error.what());
  }
}

std::string as_text(const pqxx::result& rows) {
  std::string text;
  for (const auto& row : rows) {
    for (const auto& field : row) {
      text += field.num() > 0 ? "|" : row.rownumber() > 0 ? "," : "";
      text += field.c_str();
    }
  }
  return text;
}

// What stands later in a connection string overrides these.
std::string with_defaults(std::string database) {
  if (!database.starts_with("postgres")) return "client_encoding=UTF8 " + database;
  return database.insert(database.find('?') + 1,
                         "client_encoding=UTF8&connect_timeout=5&tcp_user_timeout=15000&keepalives_idle=5&"
                         "keepalives_interval=2&target_session_attrs=read-write&");
}

}  // namespace

struct NoticeCounter : pqxx::errorhandler {
  using pqxx::errorhandler::errorhandler;
  bool operator()(const char* /*text*/) noexcept override {
    ++count;
    return false;
  }
  int count = 0;
};

struct Session::Open {
  explicit Open(const std::string& database) : connection(with_defaults(database)) {
    // libpqxx 6 would connect again by itself, and has no other call to prevent it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    connection.inhibit_reactivation(true);
#pragma GCC diagnostic pop
  }
  Open(const Open&) = delete;
  Open& operator=(const Open&) = delete;
  ~Open() {
    if (begun.valid()) shutdown(socket, SHUT_RDWR);
  }

  pqxx::connection connection;
  const int socket = connection.sock();
  NoticeCounter notices{connection};
  pqxx::nontransaction statements{connection};
  std::future<std::string> begun;
};

Session::Session(const std::string& database)
    : open_(translating_errors([&] { return std::make_unique<Open>(database); })) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::string Session::operator()(const std::string& sql) {
  return translating_errors([&] { return as_text(open_->statements.exec(sql)); });
}

std::string Session::operator()(const std::string& sql, const std::vector<std::string>& values) {
  return translating_errors(
      [&] { return as_text(open_->statements.exec_params(sql, pqxx::prepare::make_dynamic_params(values))); });
}

void Session::begin(const std::string& sql) {
  open_->begun = std::async(std::launch::async, [open = open_.get(), sql] {
    return translating_errors([&] { return as_text(open->statements.exec(sql)); });
  });
}

std::string Session::finish() {
  return open_->begun.get();
}

int Session::notices() const {
  return open_->notices.count;
}

std::string Session::error_of(const std::string& sql) {
  try {
    (*this)(sql);
    return {};
  } catch (const DatabaseError& error) {
    return error.sqlstate + " " + error.what();
  }
}

}  // namespace tpmon::test
