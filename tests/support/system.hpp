#pragma once

// A directory and a database for one test, with the real commands to drive them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "tests/support/process.hpp"
#include "tests/support/server.hpp"
#include "tests/support/session.hpp"

namespace tpmon::test {

using testing::HasSubstr;
using testing::Not;

MATCHER_P2(Exits, status, text, "exits " + std::to_string(status) + " and says " + testing::PrintToString(text)) {
  return arg.status == status && (arg.out + arg.err).find(text) != std::string::npos;
}

class System : public testing::Test {
 protected:
  // On the shared server, with tpmon's schema already in the database.
  System() : System(Server::shared().new_database_with_schema()) {}
  // With an empty database.
  explicit System(Server& server) : System(server.new_database()) {}
  void TearDown() override;

  void write(const std::string& name, const std::string& content) const;
  // Writes YAML definitions, or TP1/EE text, as the ones that commands use, and applies them.
  void define(const std::string& yaml);
  void define_text(const std::string& text);
  // Group WORK with queue A and group MORE with queue B, both served by the probe module, and user queue OUT.
  // Each argument is YAML to add: to both services, to WORK, and at the top.
  void define_probe(const std::string& service = "", const std::string& group = "", const std::string& top = "");

  [[nodiscard]] Finished run(const std::string& command) const;
  // The standard output of a command that must succeed.
  std::string ok(const std::string& command) const;  // NOLINT(modernize-use-nodiscard): often run for its effect.
  [[nodiscard]] std::unique_ptr<Process> spawn(const std::string& command) const;
  // `tpmon run`, once it is serving.
  Process& start_monitor(const std::string& options = "");
  // Waits until the running monitors, oldest first, own this many queues each: "2,1".
  testing::AssertionResult shares_become(const std::string& counts);
  // Makes the probe's step gate=1 wait, until the session that this returns has ended.
  [[nodiscard]] std::unique_ptr<Session> close_gate() const;

  // Puts one message for each word.
  void put(const std::string& queue, const std::string& words);
  // Waits until the query gives these rows.
  testing::AssertionResult becomes(const std::string& query, const std::string& rows);
  // Messages trickle onto the queue meanwhile, since an idle session of PostgreSQL 14 keeps its counts to itself.
  testing::AssertionResult vacuums_while_serving(const std::string& queue);
  // Waits until this many sessions are waiting for a lock.
  testing::AssertionResult blocked(int sessions = 1);
  // Columns of dbq.queues for a queue.
  std::string state(const std::string& queue, const std::string& columns);
  testing::AssertionResult state_becomes(const std::string& queue, const std::string& columns,
                                         const std::string& row);

  // The bodies that the probe services have committed, in order, and those that the module has been called with.
  static constexpr const char* effects_query = "SELECT body FROM effect ORDER BY n";
  std::string effects() { return sql(effects_query); }
  [[nodiscard]] std::string runs() const;
  // The bodies of each committed transaction, apart.
  std::string transactions();

  const std::filesystem::path directory;
  const Janitor janitor;
  const std::string database;
  Session sql;
  std::string config = "tpmon.yaml";

 private:
  explicit System(std::string its_database);

  std::vector<std::unique_ptr<Process>> monitors_;
};

}  // namespace tpmon::test
