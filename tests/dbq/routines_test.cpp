// plpgsql_check reads every routine, the branches that no test reaches included.

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Routines : public System {
 protected:
  void SetUp() override {
    define("groups: {G: {access: user, queues: [A]}}");
    if (std::getenv("TPMON_PG_BINDIR") != nullptr &&
        admin("SELECT name FROM pg_available_extensions WHERE name = 'plpgsql_check'").empty())
      GTEST_SKIP() << "the chosen PostgreSQL has no plpgsql_check";
    admin("CREATE EXTENSION plpgsql_check");
  }

  std::string findings() {
    return admin(R"(
      SELECT string_agg(format('%s, line %s: %s', f.oid::regproc, c.lineno, c.message), E'\n')
      FROM pg_proc f JOIN pg_language l ON l.oid = f.prolang LEFT JOIN pg_trigger t ON t.tgfoid = f.oid,
           plpgsql_check_function_tb(f.oid, coalesce(t.tgrelid, 0), fatal_errors => false, extra_warnings => false,
                                     anyelememttype => 'dbq_store.message', anycompatibletype => 'text') c
      WHERE l.lanname = 'plpgsql' AND f.pronamespace IN ('dbq'::regnamespace, 'dbq_store'::regnamespace)
        -- That is how it reports a literal with no type, such as '{}'.
        AND (c.level, left(c.detail, 17)) IS DISTINCT FROM ('warning', 'cast "text" value'))");
  }

  Session admin{Server::as("tpmon", database)};
};

TEST_F(Routines, HaveNoErrorOrWarning) {
  EXPECT_EQ(findings(), "");
  sql("CREATE FUNCTION dbq_store.unsound() RETURNS void LANGUAGE plpgsql AS"
      " 'BEGIN IF false THEN PERFORM missing FROM dbq_store.message; END IF; END'");
  EXPECT_THAT(findings(), HasSubstr("dbq_store.unsound"));
}

// PostgreSQL does not inline such a function, so that it costs a call for each row.
TEST_F(Routines, AreNotImmutableWhereWhatTheyCallIsNot) {
  const std::string overstated =
      "SELECT coalesce(string_agg(DISTINCT p.proname::text, ' '), '')"
      " FROM pg_proc p, regexp_matches(p.prosqlbody::text, 'funcid ([0-9]+)', 'g') call, pg_proc called"
      " WHERE p.pronamespace IN ('dbq'::regnamespace, 'dbq_store'::regnamespace) AND called.oid = call[1]::oid"
      " AND p.provolatile = 'i' AND called.provolatile <> 'i'";
  EXPECT_EQ(sql(overstated), "");
  sql("CREATE FUNCTION dbq_store.overstated(given text) RETURNS text IMMUTABLE LANGUAGE sql RETURN concat(given)");
  EXPECT_EQ(sql(overstated), "overstated");
}

}  // namespace
}  // namespace tpmon::test
