#pragma once

// The tests' database client. It is libpqxx, so that a fault in tpmon's own database code cannot hide itself.

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tpmon::test {

struct DatabaseError : std::runtime_error {
  DatabaseError(const std::string& message, std::string state)
      : std::runtime_error(message), sqlstate(std::move(state)) {}
  std::string sqlstate;
};

// The connection was refused or lost.
struct Disconnected : DatabaseError {
  explicit Disconnected(const std::string& message) : DatabaseError(message, "") {}
};

// A session whose queries give their rows as text: "a|1,b|2".
class Session {
 public:
  explicit Session(const std::string& database);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Any number of statements; the last one's rows.
  std::string operator()(const std::string& sql);
  // One statement, with texts for $1, $2, ...
  std::string operator()(const std::string& sql, const std::vector<std::string>& values);
  // The SQLSTATE and message of the error that the statements raise; empty if they raise none.
  std::string error_of(const std::string& sql);
  // Starts statements that are expected to block. finish() collects their rows.
  void begin(const std::string& sql);
  std::string finish();
  // How many notices and warnings the server has sent.
  [[nodiscard]] int notices() const;

 private:
  struct Open;
  std::unique_ptr<Open> open_;
};

}  // namespace tpmon::test
