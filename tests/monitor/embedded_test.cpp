// The embedded database's privacy, settings and connection string.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Embedded : public System {
 protected:
  void SetUp() override { write("tpmon.yaml", "database: embedded\ngroups: {U: {access: user, queues: [A]}}"); }
  [[nodiscard]] Finished here(const std::string& command) const { return run("unset TPMON_DATABASE\n" + command); }
  [[nodiscard]] std::string url() const { return ok("unset TPMON_DATABASE; printf %s \"$(tpmon db url)\""); }
  [[nodiscard]] std::string modes() const { return ok("stat -c %a tpmon-data tpmon-data/.s.PGSQL.5432"); }

  // Leaves it running with the settings that version 0.1.0 gave it, and returns its address.
  std::string run_as_first_released() {
    std::string address = url();
    ok("sed -i '/^# Added by tpmon/,$d' tpmon-data/cluster/postgresql.conf");
    EXPECT_TRUE(
        server.succeeds("pg_ctl", {"restart", "-D", fmt::format("{}/cluster", dbq::EmbeddedServer::inside)}));
    return address;
  }

  // Quotes a body in each way that a server can log, and returns the log.
  std::string log_after_quoting_bodies(const std::string& address) {
    Session session(address);
    for (const char* quoting :
         {"SELECT dbq.put('NONE', 'secret')", "SELECT 'secret'::integer",
          "CREATE TEMP TABLE t (body text UNIQUE); INSERT INTO t VALUES ('secret'), ('secret')",
          "DO $$ BEGIN RAISE LOG 'secret'; RAISE WARNING 'secret'; RAISE 'secret'; END $$",
          "DO $$ BEGIN PERFORM 'secret', pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END $$"}) {
      EXPECT_NE(session.error_of(quoting), "");
    }
    return read_file(directory / "tpmon-data/postgres.log");
  }

  const dbq::EmbeddedServer server{directory / "tpmon-data"};
};

TEST_F(Embedded, AnOpenFolder_IsMadePrivateOnEveryUse) {
  EXPECT_THAT(here("mkdir -m 755 tpmon-data; tpmon apply"), Exits(0, ""));
  EXPECT_EQ(modes(), "700\n700\n");
  const std::string open_up = "chmod 777 tpmon-data tpmon-data/.s.PGSQL.5432; ";
  EXPECT_THAT(here(open_up + "tpmon get -q A"), Exits(0, ""));
  EXPECT_EQ(modes(), "700\n700\n");
  EXPECT_THAT(here(open_up + "tpmon db stop; stat -c %a tpmon-data"), Exits(0, "stopped.\n700\n"));
}

TEST_F(Embedded, AFolderOfAnotherUsers_IsRefused) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can make another user's folder";
  ok("chmod 755 .; cp \"$(command -v tpmon)\" .; mkdir -m 777 tpmon-data");
  for (const std::string command : {"apply", "db stop"}) {
    EXPECT_THAT(here("setpriv --reuid=nobody --regid=nogroup --clear-groups ./tpmon " + command),
                Exits(1, "tpmon-data belongs to another user, root"));
  }
  EXPECT_EQ(ok("ls -A tpmon-data"), "");
}

TEST_F(Embedded, ItsLog_HoldsNoBody) {
  EXPECT_THAT(log_after_quoting_bodies(url()), testing::AllOf(HasSubstr("FATAL"), Not(HasSubstr("secret"))));
}

TEST_F(Embedded, AClusterOfTheFirstRelease_GetsTheSettingsWhileItRuns) {
  const std::string address = run_as_first_released();
  ASSERT_EQ(modes(), "700\n777\n");
  ASSERT_EQ(Session(address)("SHOW log_min_messages"), "warning");
  EXPECT_EQ(url(), address);
  EXPECT_EQ(modes(), "700\n700\n");
  ASSERT_TRUE(eventually([&] { return Session(address)("SHOW log_min_messages") == "fatal"; }));
  EXPECT_THAT(log_after_quoting_bodies(address), Not(HasSubstr("secret")));
  EXPECT_THAT(here("tpmon db stop; tpmon db psql -Atc 'SHOW max_locks_per_transaction'"), Exits(0, "\n128\n"));
  EXPECT_EQ(ok("grep -c 'Added by tpmon' tpmon-data/cluster/postgresql.conf"), "1\n");
}

TEST_F(Embedded, AFailedStart_NamesItsOwnCause) {
  ASSERT_THAT(here("tpmon apply; tpmon db stop"), Exits(0, "has stopped"));
  for (const auto& [file, line, cause] :
       {std::tuple{"postgresql.conf", "shared_buffers = lots", "\"shared_buffers\": \"lots\""},
        {"pg_hba.conf", "nonsense", "could not load"},
        {"postgresql.conf", "shared_preload_libraries = absent", "\"absent\": No such file"}}) {
    const std::string path = std::string("tpmon-data/cluster/") + file;
    EXPECT_THAT(here(fmt::format("echo '{}' >>{}; tpmon status", line, path)), Exits(1, cause));
    ok("sed -i '$d' " + path);
  }
  EXPECT_THAT(here("rm tpmon-data/cluster/pg_wal/0*; tpmon status"),
              Exits(1, "could not locate a valid checkpoint"));
}

TEST_F(Embedded, ItsUrl_WorksInLibpqAndNodePostgresWhateverTheFoldersName) {
  write("ask.cjs",
        "const client = new (require('" BUILD_DIR
        "/clients/node_modules/pg').Client)(process.argv[2]);"
        "client.connect().then(() => client.query('SELECT current_user || count(*) AS it FROM dbq.queues'))"
        "  .then(result => console.log(result.rows[0].it)).finally(() => client.end());");
  EXPECT_EQ(url(),
            fmt::format("postgresql:///postgres?host={}/tpmon-data&port=5432&user=tpmon", directory.string()));
  for (const char* name : {"a b+c&d=e?f#g%41%z@h:é'\"\\", "a,b", "latin-\xe9"}) {
    // The same cluster goes by each name, since making one is slow.
    write("name", name);
    EXPECT_THAT(here("top=$PWD; tpmon db stop; mkdir \"$(<name)\"; mv tpmon-data \"$(<name)\"\n"
                     "cp tpmon.yaml \"$(<name)\"; cd \"$(<name)\"; trap 'tpmon db stop; mv tpmon-data ..' EXIT\n"
                     "url=$(tpmon db url); node \"$top/ask.cjs\" \"$url\"\n"
                     "psql \"$url\" -Atc 'SELECT current_user || count(*) FROM dbq.queues'"),
                Exits(0, "tpmon1\ntpmon1\n"))
        << name;
  }
}

}  // namespace
}  // namespace tpmon::test
