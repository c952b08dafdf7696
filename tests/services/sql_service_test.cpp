#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class SqlService : public System {
 protected:
  // `calls` counts the function's runs, whether or not they commit.
  void serve(const std::string& signature, const std::string& body, const std::string& settings = "") {
    define(
        "rules: {rollback_retry_count: 1}\ngroups:\n  USER: {access: user, queues: {OUT: {}, SMALL: {capacity: "
        "1}}}\n"
        "  G: {queues: [A], on_rollback_limit: dead_letter, service: {sql: f, backoff: 1ms, " +
        settings + "}}");
    sql(fmt::format(
        "CREATE SEQUENCE IF NOT EXISTS calls; DROP FUNCTION IF EXISTS f; CREATE FUNCTION f{} LANGUAGE plpgsql"
        " AS $$ BEGIN PERFORM nextval('calls'); {} END $$",
        signature, body));
  }
  std::string replies() { return sql("SELECT correlation_id, body FROM dbq.get('OUT', 100)"); }
  std::string dead() { return sql("SELECT body, reason, error FROM dbq_store.dead_letter ORDER BY arrival"); }
};

TEST_F(SqlService, EachKindOfArgument_GetsTheBodyAndRepliesInPlace) {
  const std::vector<std::pair<std::string, std::string>> table{
      {"(m text) RETURNS int", "RETURN nullif(m::int * 2, 4);"},
      {"(m bytea) RETURNS bytea", "RETURN nullif(convert_from(m, 'UTF8')::int * 2, 4)::text::bytea;"},
      {"(m jsonb) RETURNS jsonb", "RETURN to_jsonb(nullif(m::int * 2, 4));"},
      {"(m dbq.message) RETURNS text", "RETURN nullif(m.correlation_id::int * 2, 4);"},
      {"(m text[]) RETURNS int[]", "RETURN ARRAY(SELECT nullif(unnest(m)::int * 2, 4));"},
      {"(m bytea[]) RETURNS bytea[]",
       "RETURN ARRAY(SELECT nullif(convert_from(unnest(m), 'UTF8')::int * 2, 4)::text::bytea);"},
      {"(m jsonb[]) RETURNS jsonb[]", "RETURN ARRAY(SELECT to_jsonb(nullif(unnest(m)::int * 2, 4)));"},
      {"(m dbq.message[]) RETURNS text[]",
       "RETURN ARRAY(SELECT nullif(correlation_id::int * 2, 4) FROM unnest(m));"},
  };
  for (const auto& [signature, body] : table) {
    serve(signature, body, "batch: 10");
    sql("SELECT dbq.put('A', n::text, correlation_id => n::text, reply_to => nullif('OUT', CASE n WHEN 3 THEN "
        "'OUT' END))"
        " FROM generate_series(1, 4) n");
    ok("tpmon run --until-empty");
    EXPECT_EQ(replies(), "1|2,4|8") << signature;
    EXPECT_EQ(dead(), "") << signature;
  }
}

TEST_F(SqlService, AReplyInheritsTheRequestsExpiry) {
  serve("(m text) RETURNS text", "RETURN m;");
  sql("SELECT dbq.put('A', 'x', reply_to => 'OUT', expiry => '1 h')");
  const std::string expiry = sql("SELECT expires_at FROM dbq_store.message");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT expires_at FROM dbq_store.message"), expiry);
}

TEST_F(SqlService, AReplyThatCannotBeDelivered_BecomesADeadLetterAndBlocksNothing) {
  serve("(m text) RETURNS text", "INSERT INTO effect (body) VALUES (m); RETURN 're ' || m;");
  sql("SELECT dbq.put_many('A', '{a,b}', reply_to => 'SMALL')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,b");
  EXPECT_EQ(dead(), "re b|undeliverable_reply|queue SMALL is full: it may hold 1 messages");
}

TEST_F(SqlService, Reject_RollsBackDeadLettersAndSendsAnErrorReply) {
  serve("(m text) RETURNS void",
        "INSERT INTO effect (body) VALUES (m); PERFORM dbq.reject('it''s \"bad\"') WHERE m = 'b';");
  sql("SELECT dbq.put_many('A', '{a,b,c}', reply_to => 'OUT', correlation_id => 'r')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,c");
  EXPECT_EQ(sql("SELECT last_value FROM calls"), "3");
  EXPECT_EQ(dead(), "b|rejected|it's \"bad\"");
  EXPECT_EQ(sql("SELECT correlation_id, convert_from(body, 'UTF8')::jsonb ->> 'error' FROM dbq.get('OUT', 9)"),
            "r|it's \"bad\"");
}

TEST_F(SqlService, Retry_IsNotCountedAndWaitsItsTimeAtTheHead) {
  serve("(m dbq.message) RETURNS void",
        "PERFORM dbq.retry('60 ms') WHERE currval('calls') <= 4;"
        "INSERT INTO effect (body) VALUES (concat_ws(' ', m.seq, m.attempt, clock_timestamp() - m.put_at >= '240 "
        "ms'));");
  put("A", "a b");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "1 1 t,2 1 t");
}

TEST_F(SqlService, AnArrayServiceThatFails_IsHalvedAndOnlyTheCulpritIsCharged) {
  serve("(m text[]) RETURNS void", "INSERT INTO effect (body) SELECT 6 / unnest(m)::int;", "batch: 4");
  put("A", "1 2 0 3 6 6 6 6");
  ok("tpmon run --until-empty");
  EXPECT_EQ(transactions(), "6 3,2 1 1 1,1");
  EXPECT_EQ(sql("SELECT body, rollbacks FROM dbq_store.dead_letter"), "0|2");
}

TEST_F(SqlService, MessagesThatShareAStatement_SeeThoseBeforeThemAndOwnTheirErrors) {
  for (const std::string takes : {"text", "jsonb", "bytea", "dbq.message"}) {
    sql("TRUNCATE effect; DROP SEQUENCE IF EXISTS runs; CREATE SEQUENCE runs");
    const std::string body = takes == "bytea"         ? "encode(m, 'escape')"
                             : takes == "dbq.message" ? "encode(m.body, 'escape')"
                                                      : "m::text";
    serve("(m " + takes + ") RETURNS bigint",
          "PERFORM nextval('runs'), dbq.reject('unlucky') WHERE " + body +
              " = '13';"
              "INSERT INTO effect (body) VALUES (statement_timestamp()); RETURN (SELECT count(*) FROM effect);",
          "batch: 30");
    ok("seq 20 | tpmon put -q A --again --results --job " + takes + "; tpmon run --until-empty");
    EXPECT_EQ(sql("SELECT body, error FROM dbq_store.dead_letter WHERE job = $1", {takes}), "13|unlucky") << takes;
    EXPECT_EQ(sql("SELECT count(*) FROM dbq.job_results WHERE job = $1 AND encode(reply, 'escape')::int = record - "
                  "(record > 13)::int",
                  {takes}),
              "19");
    EXPECT_EQ(sql("SELECT count(DISTINCT body) < 19, last_value FROM effect, runs GROUP BY 2"), "t|2") << takes;
  }
}

TEST_F(SqlService, NoticesOfMessagesThatShareAStatement_AreLoggedWithoutTheirBodies) {
  serve("(m text) RETURNS void", "RAISE NOTICE 'paying %', m;", "batch: 200");
  sql("SELECT dbq.put('A', md5(n::text)) FROM generate_series(1, 200) n");
  EXPECT_EQ(ok("tpmon run --until-empty 2>&1 | grep -c 'NOTICE: paying \\[...\\]$'"), "200\n");
}

TEST_F(SqlService, AnInlinedFunction_SeesWhatTheMessagesBeforeWrote) {
  sql("CREATE FUNCTION so_far() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM effect';"
      "CREATE FUNCTION note(n bigint) RETURNS int LANGUAGE plpgsql AS 'BEGIN INSERT INTO effect (body) VALUES (n); "
      "RETURN 0; END';"
      "CREATE FUNCTION f(text) RETURNS int LANGUAGE sql AS 'SELECT note(so_far())'");
  define("groups: {G: {queues: [A], service: {sql: f, batch: 8}}}");
  put("A", "a b c d e");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "0,1,2,3,4");
}

TEST_F(SqlService, AnArrayOfRepliesOfTheWrongLength_IsAnError) {
  serve("(m text[]) RETURNS text[]", "RETURN m || m;");
  sql("SELECT dbq.put('A', 'a', reply_to => 'OUT')");
  ok("tpmon run --until-empty");
  EXPECT_EQ(dead(), "a|rollback_limit|the service returned 2 replies for 1 messages");
}

TEST_F(SqlService, ABodyThatIsNotText_FailsOnlyItself) {
  serve("(m text) RETURNS void", "INSERT INTO effect (body) VALUES (m);", "batch: 8");
  sql(R"(SELECT dbq.put_many('A', ARRAY['a', '\xff', 'b\000c', 'd']::bytea[]))");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,d");
  EXPECT_EQ(sql("SELECT count(*) FROM dbq_store.dead_letter"), "2");
}

TEST_F(SqlService, ItRunsAtItsIsolationLevel) {
  serve("(m text) RETURNS void", "INSERT INTO effect (body) VALUES (current_setting('transaction_isolation'));",
        "isolation: serializable");
  put("A", "a b c d");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT body, count(*) FROM effect GROUP BY 1"), "serializable|4");
}

TEST_F(SqlService, PastItsTimeLimit_ItsQueueStopsAndTheWorkerLives) {
  serve("(m text) RETURNS void", "INSERT INTO effect (body) VALUES (m); PERFORM pg_sleep(1000) WHERE m = 'b';",
        "timeout: 1s, batch: 8");
  put("A", "a b c");
  const Finished end = run("tpmon run --until-empty");
  EXPECT_THAT(end, Exits(1, "message 2: it ran past its time limit of 1s"));
  EXPECT_THAT(end.err, Not(HasSubstr("worker died")));
  EXPECT_EQ(effects(), "a");
}

TEST_F(SqlService, AFunctionThatIsMissingOrUnfit_RefusesTheStart) {
  serve("(m int) RETURNS void", "");
  EXPECT_THAT(run("tpmon run"), Exits(2, "tpmon.yaml:4: service G: f(integer) cannot be a service"));
  sql("DROP FUNCTION f");
  EXPECT_THAT(run("tpmon start"), Exits(2, "function f does not exist"));
  define("groups: {G: {queues: [A], service: {sql: 'f(); DROP TABLE effect'}}}");
  EXPECT_THAT(run("tpmon run"), Exits(2, "is not the name of a SQL function"));
}

TEST_F(SqlService, ARetrysReason_IsShownWhileItsMessageWaits) {
  serve("(m text) RETURNS void", "PERFORM dbq.retry('1 hour', 'the rate has not come');");
  put("A", "a");
  start_monitor();
  EXPECT_TRUE(state_becomes("A", "last_error, rollbacks", "the rate has not come|0"));
}

}  // namespace
}  // namespace tpmon::test
