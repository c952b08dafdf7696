// One service cannot affect another through its session, and only the guilty are charged.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Isolation : public System {
 protected:
  // Each of `A` and `B` runs its message as SQL, on the one thread. B's service replies with what it finds.
  void define_scripts(const std::string& service = "") {
    define(
        fmt::format("threads: 1\ngroups:\n  ONE: {{queues: [A], on_rollback_limit: dead_letter, history: 1d,"
                    " service: {{sql: obey, max_attempts: 1, {}}}}}\n"
                    "  TWO: {{queues: [B], service: {{sql: tell, max_attempts: 1}}}}\n  USER: {{access: user, "
                    "queues: [OUT]}}\n",
                    service));
    sql("CREATE FUNCTION obey(m dbq.message) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
        " INSERT INTO public.effect (queue, body) VALUES (m.queue, current_user);"
        " EXECUTE convert_from(m.body, 'UTF8'); RETURN 'done'; END $$;"
        "CREATE FUNCTION tell(query text) RETURNS text LANGUAGE plpgsql AS $$ DECLARE found text; BEGIN"
        " EXECUTE query INTO found; RETURN found; END $$");
  }
  void order(const std::string& queue, const std::string& text) {
    sql("SELECT dbq.put($1, $2::text, reply_to => 'OUT')", {queue, text});
  }
  std::string ask(const std::string& queue, const std::string& text) {
    order(queue, text);
    return sql("SELECT body FROM dbq.get('OUT', wait => '60 s')");
  }
  std::string dead() { return sql("SELECT error FROM dbq_store.dead_letter"); }

  Session admin{Server::as("tpmon", database)};
};

constexpr const char* session_state =
    "SELECT concat_ws(' ', current_user, session_user, (SELECT string_agg(name || '=' || setting, ' ') FROM"
    " pg_settings WHERE name !~ '^(plpgsql|dbq)'), nullif(current_setting('app.tenant', true), ''),"
    " (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),"
    " (SELECT string_agg(classid::text, ',' ORDER BY classid) FROM pg_locks WHERE locktype = 'advisory'"
    " AND pid = pg_backend_pid() AND classid NOT IN (1953525001, 1953525002)), (SELECT count(*) FROM pg_cursors "
    "WHERE is_holdable),"
    " (SELECT count(*) FROM pg_prepared_statements WHERE from_sql), (SELECT count(*) FROM "
    "pg_listening_channels()))";

TEST_F(Isolation, WhatAServiceDoesToItsSession_ReachesNeitherTheNextServiceNorTheMonitor) {
  admin("DROP ROLE IF EXISTS tenant; CREATE ROLE tenant ROLE app");
  define_scripts();
  start_monitor();
  const std::string clean = ask("B", session_state);
  ASSERT_THAT(clean, HasSubstr("synchronous_commit=on"));
  for (const char* deed :
       {"SET search_path = nowhere; SET TimeZone = 'Asia/Tokyo'; SET synchronous_commit = off",
        "SET app.tenant = 'x'", "SET ROLE tenant", "SET LOCAL ROLE tenant",
        "SET default_transaction_read_only = on", "SET client_encoding = 'LATIN1'", "RESET ALL",
        "SET client_connection_check_interval = 0", "SELECT pg_advisory_lock(7, 7)",
        "SELECT pg_advisory_unlock_all()", "CREATE TEMP TABLE effect (body text)",
        "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "PREPARE p AS SELECT 1", "LISTEN news", "DEALLOCATE ALL"}) {
    EXPECT_EQ(ask("A", deed), "done") << deed;
    EXPECT_EQ(ask("B", session_state), clean) << deed;
  }
  EXPECT_EQ(dead(), "");
  EXPECT_EQ(sql("SELECT count(*), max(attempt) FROM dbq.history WHERE outcome = 'processed'"), "15|1");
}

TEST_F(Isolation, EachTransactionOfOneService_StartsClean_AlsoAfterARollback) {
  define_scripts();
  for (int i = 0; i < 20; ++i) {
    order("A",
          "CREATE TEMP TABLE scratch (n int); DO $$ BEGIN ASSERT current_setting('lock_timeout') = '0'; END $$;"
          " SET lock_timeout = 9");
  }
  order("A", "SELECT pg_advisory_lock(7, 7); SELECT dbq.reject('with its lock')");
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(dead(), "with its lock");
  EXPECT_EQ(sql("SELECT pg_try_advisory_lock(7, 7)"), "t");
}

TEST_F(Isolation, AServiceThatIsStoppedAmidABacklog_LeavesNothingBehind) {
  define_scripts();
  start_monitor();
  const std::string clean = ask("B", session_state);
  // Later messages of a backlog run from a read that was made earlier, in a transaction that a stop rolls back.
  auto gate = close_gate();
  sql("SELECT dbq.put('A', 'SET TimeZone = 5; SELECT pg_advisory_xact_lock_shared(1) WHERE ' || (n = 10))"
      " FROM generate_series(1, 40) n");
  ASSERT_TRUE(blocked());
  const auto stop = spawn("eedbqstop -q A");
  ASSERT_TRUE(state_becomes("A", "reading", "stopped"));
  gate.reset();
  EXPECT_EQ(stop->wait().status, 0);
  EXPECT_EQ(ask("B", session_state), clean);
}

TEST_F(Isolation, AServiceThatDropsTheSuperusersAuthorization_StillCommits) {
  define_scripts();
  start_monitor("--database '" + Server::as("tpmon", database) + "'");
  EXPECT_EQ(ask("A", "SET SESSION AUTHORIZATION guest"), "done");
  EXPECT_EQ(ask("B", "SELECT session_user"), "tpmon");
}

TEST_F(Isolation, AServiceWithARole_HasOnlyThatRolesRights_UpToItsDeferredTriggers) {
  admin("DROP ROLE IF EXISTS clerk; CREATE ROLE clerk");
  sql("GRANT INSERT ON effect TO clerk; GRANT USAGE ON effect_n_seq TO clerk; CREATE TABLE secret (n int PRIMARY "
      "KEY);"
      "CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
      " INSERT INTO effect (queue, body) VALUES ('trigger', current_user); RETURN NULL; END $$;"
      "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON effect INITIALLY DEFERRED FOR EACH ROW"
      " WHEN (NEW.queue = 'A') EXECUTE FUNCTION late()");
  define_scripts("role: clerk, batch: 4");
  sql("GRANT EXECUTE ON FUNCTION obey TO clerk");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(2, "GRANT clerk TO app"));
  admin("GRANT clerk TO app");
  for (const char* text : {"SELECT 1", "SELECT 2", "TABLE secret", "SELECT dbq.put('OUT', 'x')"}) order("A", text);
  start_monitor();
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(sql("SELECT queue, body FROM effect ORDER BY n"), "A|clerk,A|clerk,trigger|clerk,trigger|clerk");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "done,done");
  EXPECT_THAT(dead(), testing::AllOf(HasSubstr("secret"), HasSubstr("clerk is not authorized")));
  EXPECT_EQ(ask("B", "SELECT current_user"), "app");

  admin("REVOKE clerk FROM app");
  order("A", "SELECT 3");
  EXPECT_TRUE(state_becomes("A", "blocked_reason LIKE '%clerk%', rollbacks", "t|0"));
  admin("GRANT clerk TO app");
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect", "6"));
}

TEST_F(Isolation, AModuleWithARole_KeepsItAcrossChainedCommits_AndNeedsAuthorityToGet) {
  admin("DROP ROLE IF EXISTS teller; CREATE ROLE teller ROLE app");
  sql("GRANT INSERT ON effect TO teller; GRANT USAGE ON effect_n_seq TO teller;"
      "ALTER TABLE effect ADD who text DEFAULT current_user");
  define_probe("role: teller, max_attempts: 1", "on_rollback_limit: dead_letter");
  sql("SELECT dbq.put('A', 'commit+note=after+reply=r', reply_to => 'SMALL'), dbq.put('A', 'get=OUT'), "
      "dbq.put('OUT', 'x')");
  ok("tpmon run --until-empty");
  EXPECT_THAT(dead(), HasSubstr("lacks +get"));
  ok("tpmon setmqaut -t queue -n OUT -p teller +get; tpmon dead replay --all; tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT DISTINCT who FROM effect"), "teller");
  EXPECT_EQ(effects(), "commit+note=after+reply=r,after,get=OUT,x@1");
  EXPECT_EQ(ok("tpmon get -q SMALL"), "r\n");
}

TEST_F(Isolation, AMessageThatFailsOnlyInCompany_IsNotCharged) {
  define_scripts("batch: 64");
  for (int i = 0; i < 10; ++i) {
    order("A", "CREATE TEMP TABLE scratch (n int) ON COMMIT DROP");
    order("A", "SELECT dbq.reject('not alone') WHERE to_regclass('scratch') IS NOT NULL");
  }
  order("A", "SELECT dbq.reject('guilty')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(dead(), "guilty");
  EXPECT_EQ(sql("SELECT count(*), max(attempt) FROM dbq.history WHERE outcome = 'processed'"), "20|1");
}

TEST_F(Isolation, WhileItsFunctionIsAway_AQueueWaits_AndTakesTheNewOneWhateverItsSignature) {
  define_scripts("batch: 4");
  start_monitor();
  ASSERT_EQ(ask("A", "SELECT 1"), "done");
  sql("DROP FUNCTION obey");
  for (const char* text : {"1", "2", "3"}) order("A", text);
  EXPECT_TRUE(
      state_becomes("A", "depth, rollbacks, blocked_reason LIKE '%function obey does not exist%'", "3|0|t"));
  sql("CREATE FUNCTION obey(jsonb[]) RETURNS jsonb[] LANGUAGE sql RETURN $1");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "1,2,3");

  sql("REVOKE EXECUTE ON FUNCTION obey FROM PUBLIC, app");
  order("A", "4");
  EXPECT_TRUE(state_becomes("A", "rollbacks, blocked_reason IS NOT NULL", "0|t"));
  sql("GRANT EXECUTE ON FUNCTION obey TO app");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', wait => '60 s')"), "4");
  EXPECT_EQ(dead(), "");
}

TEST_F(Isolation, AnInlinedFunctionsOwnError_IsCharged_ThoughItLooksLikeAMissingFunction) {
  const char* function = "CREATE OR REPLACE FUNCTION f(b text) RETURNS regproc LANGUAGE sql RETURN b::regproc";
  sql(function);
  define(
      "threads: 1\ngroups: {G: {queues: [A], on_rollback_limit: dead_letter, service: {sql: f, max_attempts: 1}}}");
  start_monitor();
  for (const char* count : {"1", "2"}) {
    sql("SELECT dbq.put('A', CASE WHEN n < 20 THEN 'now' ELSE 'never' END) FROM generate_series(1, 20) n");
    EXPECT_TRUE(becomes("SELECT count(*) FROM dbq_store.dead_letter", count));
    sql(function);
  }
}

TEST_F(Isolation, InABatch_EachMessageHasTheRoleAndItsOwnText) {
  admin("DROP ROLE IF EXISTS batcher; CREATE ROLE batcher ROLE app");
  sql("CREATE FUNCTION f(b text) RETURNS text LANGUAGE plpgsql AS $$ DECLARE who text := current_user; BEGIN"
      " RESET ROLE; SET client_encoding = 'LATIN1'; RETURN who || ' ' || b; END $$; GRANT EXECUTE ON FUNCTION f TO "
      "batcher");
  define(
      "groups: {G: {queues: [A], service: {sql: f, role: batcher, batch: 9}}, U: {access: user, queues: [OUT]}}");
  for (int i = 0; i < 3; ++i) order("A", "ü");
  EXPECT_EQ(ok("tpmon run --until-empty; tpmon get -q OUT"), "batcher ü\nbatcher ü\nbatcher ü\n");
}

TEST_F(Isolation, AChangeToATablesShape_ChargesNoMessage) {
  sql("CREATE TABLE shape (n integer PRIMARY KEY); INSERT INTO shape VALUES (1);"
      "CREATE FUNCTION field() RETURNS text LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN"
      " SELECT * INTO r FROM shape; RETURN r.n; END $$");
  define_probe("max_attempts: 1", "on_rollback_limit: dead_letter", "threads: 1");
  start_monitor();
  const auto serve = [&](const std::string& step) {
    sql("SELECT dbq.put('A', $1::text)", {step});
    return state_becomes("A", "depth", "0");
  };
  for (const auto& [before, change, after] :
       std::vector<std::array<std::string, 3>>{{"sql=TABLE shape", "ADD other text", "sql=TABLE shape"},
                                               {"sql=SELECT field()", "ALTER n TYPE bigint", "sql=SELECT field()"},
                                               {"shape=2", "ALTER n TYPE numeric", "shape=2.5"}}) {
    ASSERT_TRUE(serve(before));
    sql("ALTER TABLE shape " + change);
    ASSERT_TRUE(serve(after));
    EXPECT_EQ(dead(), "") << change;
  }
  ASSERT_TRUE(serve("shape=none"));
  EXPECT_THAT(dead(), HasSubstr("none"));
}

struct Killer {
  const char* name;
  const char* step;
  const char* cause;
};

// One of them crashes its server, which then recovers sooner for holding only these tests' databases.
class SessionKiller : public System, public testing::WithParamInterface<Killer> {
 protected:
  SessionKiller() : System(own_server()) {}
  static Server& own_server() {
    static Server server;
    return server;
  }
};

TEST_P(SessionKiller, IsIsolated_AndItsNeighboursAreNot) {
  Session(Server::as("tpmon", database))(
      "CREATE FUNCTION crash() RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN"
      " EXECUTE format('COPY (SELECT) TO PROGRAM %L', 'kill -9 ' || pg_backend_pid()); END $$");
  define_probe("batch: 8, max_attempts: 1", "history: 1d");
  sql("SELECT dbq.put_many('A', ARRAY['a', 'b', $1, 'c'])", {GetParam().step});
  put("B", "x y");
  const Finished finished = run("PGOPTIONS='-c idle_in_transaction_session_timeout=1500' tpmon run --until-empty");
  EXPECT_THAT(finished, Exits(1, GetParam().cause));
  Session after(database);
  EXPECT_EQ(after("SELECT body FROM effect ORDER BY queue, n"), "a,b,x,y");
  EXPECT_EQ(after("SELECT reading, head_seq, rollbacks FROM dbq.queues WHERE queue = 'A'"), "stopped|3|0");
  EXPECT_EQ(after("SELECT attempt FROM dbq.history WHERE seq = 3"), "3");
}

INSTANTIATE_TEST_SUITE_P(By, SessionKiller,
                         testing::Values(Killer{"Terminating", "sql=SELECT pg_terminate_backend(pg_backend_pid())",
                                                "(SQLSTATE 57P01)"},
                                         Killer{"Crashing", "queued=SELECT crash()",
                                                "lost 3 times, last when it ran alone: its backend crashed"},
                                         Killer{"Idling", "abandoned", "idle_in_transaction_session_timeout"},
                                         Killer{"TurningReadOnly", "queued=SET TRANSACTION READ ONLY",
                                                "made its transaction read-only"}),
                         [](const auto& each) { return each.param.name; });

TEST_F(Isolation, AQueueThatGetsNoThread_SaysWhy) {
  define(
      "threads: 2\ngroups:\n"
      "  ONE: {queues: [A, B], service: {module: libprobe.so, entry: probe, max_transactions: 1}}\n"
      "  TWO: {queues: [C, D], service: {module: libprobe.so, entry: probe}}\n");
  start_monitor();
  auto gate = close_gate();
  put("A", "gate=1");
  ASSERT_TRUE(blocked(1));
  put("B", "b");
  EXPECT_TRUE(state_becomes("B", "blocked_reason LIKE '%as max_transactions allows'", "t"));
  put("C", "gate=1");
  ASSERT_TRUE(blocked(2));
  put("D", "d");
  EXPECT_TRUE(
      state_becomes("D", "blocked_reason LIKE 'it is waiting for a thread%', remedy LIKE '%raise threads'", "t|t"));
  gate.reset();
  EXPECT_TRUE(becomes("SELECT starved FROM dbq_store.running_monitor", "{}"));
}

TEST_F(Isolation, WhatAServiceSaysOfItsMessage_IsLoggedWithoutTheBody) {
  sql("CREATE FUNCTION one(b text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE WARNING 'paying % now', b"
      " USING DETAIL = b; END $$;"
      "CREATE FUNCTION many(b text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN PERFORM one(unnest(b)); END $$");
  define(
      "groups: {G: {queues: [A], service: {sql: one, batch: 9}}, H: {queues: [B], service: {sql: many, batch: "
      "9}}}");
  put("A", "card-4111111111111111 pin7");
  put("B", "card-4222222222222222 pin8");
  const std::string log = run("PGOPTIONS='-c client_min_messages=notice' tpmon run --until-empty").err;
  EXPECT_THAT(log, testing::ContainsRegex("(WARNING: paying \\[...\\] now.*){4}"));
  EXPECT_THAT(log, Not(testing::ContainsRegex("card-|pin[78]")));
}

}  // namespace
}  // namespace tpmon::test
