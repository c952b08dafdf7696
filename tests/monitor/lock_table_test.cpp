// Large catalogs, and the server's table of locks, which a dump of them must fit.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

struct OwnServer {
  Server server;
};

class LockTable : protected OwnServer, public System {
 protected:
  LockTable() : System(server) {}

  void set_locks(int for_each_session) {
    server.restart_with("max_locks_per_transaction", std::to_string(for_each_session));
    sql = Session(database);
  }
  void dump() {
    ok(fmt::format("'{}' -Fc -f backup '{}'", server.embedded().program("pg_dump").string(), database));
  }
};

TEST_F(LockTable, ACatalogThatTheServerCouldNotDump_IsRefused_AndTheLargestThatIsAcceptedDumps) {
  set_locks(64);
  write("tpmon.yaml", "groups: {G: {access: user, partitions: 16000}}");
  EXPECT_THAT(run("tpmon apply"), Exits(1, "Set max_locks_per_transaction to"));
  define("groups: {G: {access: user, partitions: 6400}}");
  EXPECT_THAT(run("seq -f 'DEFINE QLOCAL(MORE.%.0f)' 200 | tpmon runmqsc"), Exits(10, "max_locks_per_transaction"));
  dump();
}

TEST_F(LockTable, TheMostQueues_AreAppliedListedAndServed) {
  set_locks(320);
  sql("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES ($1)'");
  define("groups: {G: {partitions: 32000, service: {sql: f}}}");
  put("G_32000", "last");
  EXPECT_EQ(ok("tpmon run --until-empty; eedbqls | wc -l"), "32001\n");
  EXPECT_EQ(effects(), "last");
}

}  // namespace
}  // namespace tpmon::test
