#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "dbq/pg/embedded.hpp"

namespace tpmon::test {

// Stops the embedded server of a directory's tpmon-data, and removes the directory, when this object or the test
// program ends, however that happens.
class Janitor {
 public:
  explicit Janitor(const std::filesystem::path& directory);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

 private:
  Descriptor lifeline_;
  pid_t pid_;
};

// A PostgreSQL of the tests' own.
class Server {
 public:
  // An unusual one speaks Japanese, has no MD5, publishes every table, and has other defaults than PostgreSQL's.
  enum class Kind { ordinary, unusual };

  // The test program's, started on first use. It is unusual if TPMON_TEST_SERVER says so.
  static Server& shared();
  explicit Server(Kind kind);
  Server();

  // Owned by `app`, a role with no special rights. The role `guest` has none in it at all.
  std::string new_database();
  // The same with tpmon's schema and no definitions. It is copied from a template, which saves most of an apply.
  std::string new_database_with_schema();
  // The name of that template, made on first use. A copy must run `adopt_copy` to count as a new database.
  std::string schema_template();
  static constexpr const char* adopt_copy =
      "UPDATE dbq_store.manager SET identity = gen_random_uuid(), made_at = now(); SELECT "
      "dbq_store.mark_caught_up()";
  // The same database for another role; `tpmon` is the superuser.
  static std::string as(const std::string& role, const std::string& database);
  // The superuser's connection string.
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] std::filesystem::path socket() const { return directory_ / "tpmon-data/.s.PGSQL.5432"; }

  void start() const;
  void stop() const { control({"stop", "--mode=fast"}); }
  void crash() const { control({"stop", "--mode=immediate"}); }
  // After a fault that may have stopped it, or may be about to.
  void recover() const;
  // Changes a setting, and returns once new sessions have it.
  void set(const std::string& name, const std::string& value) const;
  // The same for one that needs a restart.
  void restart_with(const std::string& name, const std::string& value) const;
  void fill_disk(bool full) const;

  // Replaces this server's data with a copy of the primary's, and runs as its synchronous standby.
  void follow(const Server& primary) const;
  void promote() const { control({"promote"}); }

  [[nodiscard]] const dbq::EmbeddedServer& embedded() const { return embedded_; }
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

 private:
  void make_unusual() const;
  std::string copy_database(const std::string& original);
  void control(std::vector<std::string> arguments) const;

  std::filesystem::path directory_;
  Janitor janitor_;
  dbq::EmbeddedServer embedded_;
  std::string address_;
  int databases_ = 0;
  bool has_template_ = false;
};

// The same database and role, at these ports of 127.0.0.1.
std::string at_ports(const std::string& database, const std::vector<int>& ports);

}  // namespace tpmon::test
