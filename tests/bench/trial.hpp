#pragma once

// The one server of a run, and the database and directory that each measurement has to itself.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dbq/pg/connection.hpp"
#include "tally.hpp"
#include "tests/support/process.hpp"
#include "tests/support/server.hpp"

namespace bench {

using tpmon::dbq::Connection;
using tpmon::test::Process;

// tpmon's embedded server, with the settings that it ships with.
struct Cluster {
  const std::filesystem::path directory = tpmon::test::make_temporary_directory();
  const tpmon::test::Janitor janitor{directory};
  const tpmon::dbq::EmbeddedServer server{directory / "tpmon-data"};
  const std::string address = server.start();
  int trials = 0;
};

class Trial {
 public:
  explicit Trial(Cluster& cluster);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  [[nodiscard]] std::unique_ptr<Process> spawn(const std::string& command) const;
  // The standard output of a command that must succeed.
  std::string run(const std::string& command) const;  // NOLINT(modernize-use-nodiscard): often run for its effect.
  void write(const std::string& file, const std::string& content) const;
  // Runs a file of the source tree.
  void load_sql(const std::string& path);
  // So that no measurement pays for the writes of its set-up.
  void checkpoint() { sql.script("CHECKPOINT"); }
  // Transactions a second, with prepared statements.
  [[nodiscard]] double pgbench(const std::string& script, int clients, std::int64_t transactions) const;
  // Throws unless the services have seen this many messages, whose numbers have this sum.
  void check_tally(std::int64_t count, std::int64_t sum) const;

  const std::string name;
  const std::filesystem::path directory;
  const std::string direct;  // The database's address.
  std::string route;         // The address that commands and consumers use.
  Connection sql;
  Tally& tally;

 private:
  Cluster& cluster_;
};

constexpr std::size_t usual_bytes = 200;
std::string message(std::int64_t number, std::size_t bytes = usual_bytes);
// The sum of the numbers 1 to count.
constexpr std::int64_t sum_to(std::int64_t count) {
  return count * (count + 1) / 2;
}

void require(bool holds, const std::string& otherwise);
// Polls often enough to time the wait. Throws after ten minutes.
void await(const std::function<bool()>& condition, std::chrono::microseconds gap = std::chrono::milliseconds(1));
// Waits for a command that must succeed, and returns its standard output.
std::string finish(Process& process);
double seconds_since(Clock::time_point start);
double seconds_for(const std::function<void()>& action);

}  // namespace bench
