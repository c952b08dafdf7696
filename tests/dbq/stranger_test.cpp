// What a role with no authority can reach, and what must not depend on how the database was set up.

#include <fmt/format.h>

#include <map>
#include <span>

#include "base/text.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::StartsWith;

constexpr const char* definitions_text =
    "setup: [serve.sql]\ngroups:\n  ONE: {access: user, queues: [A, B], history: 1d}\n"
    "  SPREAD: {access: user, partitions: 2}\n  WORK: {queues: [WORK], service: {sql: serve, batch: 4}}\n";

class Stranger : public System {
 protected:
  Stranger() : System(Server::shared()) {}

  void SetUp() override {
    write("tpmon.yaml", definitions_text);
    write("serve.sql",
          "CREATE OR REPLACE FUNCTION serve(body text) RETURNS text LANGUAGE sql"
          " AS $$ INSERT INTO effect (body) VALUES (body) RETURNING body $$");
  }

  // For each function that the stranger may call: its name, how many arguments it needs, and each one's name and
  // type.
  std::vector<std::vector<std::string>> reachable_functions() {
    std::vector<std::vector<std::string>> functions;
    const std::string rows =
        sql("SELECT pronamespace::regnamespace || '.' || proname, pronargs - pronargdefaults, (SELECT "
            "string_agg(proargnames[n] || ':' ||"
            " proargtypes[n - 1]::regtype, '|') FROM generate_series(1, pronargs) n) FROM pg_proc"
            " WHERE pronamespace = ANY ('{dbq,dbq_store}'::regnamespace[]) AND provolatile <> 'i'"
            " AND has_schema_privilege('guest', pronamespace, 'USAGE') AND has_function_privilege('guest', oid, "
            "'EXECUTE')");
    for (const std::string& row : split(rows, ',')) functions.push_back(split(row, '|'));
    return functions;
  }

  // One that an authorized caller could give. A new kind of argument must be added here.
  static std::string sound_value(const std::string& name, const std::string& type) {
    static const std::map<std::string, std::string> by_name{
        {"caller", "current_user"}, {"queue", "'A'"},    {"queue_group", "'SPREAD'"}, {"queue_or_group", "'A'"},
        {"due", "'2099-01-01'"},    {"reply_to", "'B'"}, {"topic", "'news'"},         {"expiry", "'1 day'"}};
    static const std::map<std::string, std::string> by_type{
        {"text", "'x'"},
        {"anycompatible", "'x'::text"},
        {"anycompatiblearray", "'{x}'::text[]"},
        {"text[]", "'{x}'"},
        {"bytea", "'x'"},
        {"bytea[]", "'{x}'"},
        {"jsonb[]", "'{}'"},
        {"name", "'x'"},
        {"uuid", "gen_random_uuid()"},
        {"bigint[]", "'{1}'"},
        {"jsonb", "'{}'::jsonb"},
        {"dbq.message", "json_populate_record(null::dbq.message, '{}')"},
        {"integer", "1"},
        {"bigint", "1"},
        {"dbq.identifier", "7"},
        {"boolean", "false"},
        {"timestamp with time zone", "'infinity'"},
        {"interval", "'1 ms'"}};
    return by_name.contains(name) ? by_name.at(name) : by_type.at(type);
  }

  // With only what it needs, with each option, with all of them, and with each of these NULL in turn.
  static std::vector<std::string> calls_of(const std::vector<std::string>& function) {
    std::vector<std::string> sound;
    std::vector<std::string> nulls;
    for (const std::string& argument : std::span(function).subspan(2)) {
      if (argument.empty()) continue;
      const auto parts = split(argument, ':');
      sound.push_back(parts[0] + " => " + sound_value(parts[0], parts[1]));
      const char* null = parts[1] == "anycompatiblearray" ? "NULL::text[]"
                         : parts[1] == "dbq.identifier"   ? "NULL::integer"
                                                          : "NULL";
      nulls.push_back(parts[0] + " => " + null);
    }
    const std::vector<std::string> needed(sound.begin(), sound.begin() + std::stoi(function[1]));
    std::vector<std::vector<std::string>> lists{needed, sound};
    for (std::size_t i = 0; i < sound.size(); ++i) {
      lists.emplace_back(sound)[i] = nulls[i];
      if (i < needed.size()) lists.emplace_back(needed)[i] = nulls[i];
      if (i >= needed.size()) lists.emplace_back(needed).push_back(sound[i]);
    }
    std::vector<std::string> calls;
    calls.reserve(lists.size());
    for (const auto& list : lists)
      calls.push_back(fmt::format("SELECT {}({})", function[0], fmt::join(list, ", ")));
    return calls;
  }

  // The errors of three tries in one transaction.
  std::vector<std::string> errors_across_savepoints(const std::string& statement) {
    std::vector<std::string> errors(3);
    guest("BEGIN; SAVEPOINT a");
    for (std::string& error : errors) {
      error = guest.error_of(statement);
      guest("ROLLBACK TO a");
    }
    guest("ROLLBACK");
    return errors;
  }

  void expect_everything_closed() {
    ok("echo secret | tpmon put -q A --job day; tpmon sub '#' --durable ALL -n 0");
    const auto functions = reachable_functions();
    EXPECT_GE(functions.size(), 12);
    for (const auto& function : functions) {
      // These touch nothing of tpmon's, or tell only the number of its format.
      const std::array harmless{"dbq.reject",
                                "dbq.retry",
                                "dbq.hold",
                                "dbq.act_as_monitor",
                                "dbq.deallocate_as_monitor",
                                "dbq.continue_trace",
                                "dbq.stored_format_as",
                                "dbq.first_or_reject_as_monitor"};
      if (std::ranges::count(harmless, function[0]) > 0) continue;
      const char* refusal = function[0] == "dbq.send_replies" ? "TP104" : "42501";
      for (const std::string& call : calls_of(function)) {
        const auto errors = errors_across_savepoints(call);
        EXPECT_THAT(errors, testing::Each(errors[0])) << call;
        EXPECT_THAT(errors[0], call.find("NULL") == std::string::npos ? StartsWith(refusal) : StartsWith(""))
            << call;
        EXPECT_NE(errors[0], "") << call;
      }
    }
    EXPECT_EQ(sql("SELECT oid::regclass FROM pg_class WHERE relnamespace = ANY ('{dbq,dbq_store}'::regnamespace[])"
                  " AND CASE WHEN relkind = 'S' THEN has_sequence_privilege('guest', oid, 'USAGE,SELECT,UPDATE')"
                  " ELSE has_table_privilege('guest', oid, 'INSERT,UPDATE,DELETE,TRUNCATE,TRIGGER')"
                  "   OR has_table_privilege('guest', oid, 'SELECT') AND (relkind, relnamespace) <> ('v', "
                  "'dbq'::regnamespace) END"),
              "");
    for (const std::string& view :
         split(sql("SELECT viewname FROM pg_views WHERE schemaname = 'dbq' AND viewname <> 'queues'"), ','))
      EXPECT_THAT(errors_across_savepoints("TABLE dbq." + view), testing::Each(StartsWith("42501"))) << view;
    EXPECT_EQ(guest("TABLE dbq.queues"), "");
    EXPECT_EQ(sql("SELECT has_schema_privilege('guest', 'dbq_store', 'USAGE,CREATE'),"
                  " has_schema_privilege('guest', 'dbq', 'CREATE')"),
              "f|f");
  }

  void expect_grants_to_work() {
    ok("tpmon setmqaut -t queue -n B -p guest +put +get +dsp");
    EXPECT_EQ(guest("SELECT dbq.put('B', 'x', key => 'k')"), "1");
    EXPECT_EQ(guest("SELECT queue, depth FROM dbq.queues"), "B|1");
    EXPECT_THAT(guest("TABLE dbq.queues"), StartsWith("B|ONE|1|"));
    EXPECT_EQ(guest("SELECT key FROM dbq.get('B')"), "k");
    sql("GRANT SELECT ON ALL TABLES IN SCHEMA dbq TO guest");
    ok("tpmon apply; echo y | tpmon put -q B --job granted");
    for (const std::string& view : split(sql("SELECT viewname FROM pg_views WHERE schemaname = 'dbq'"), ','))
      EXPECT_EQ(guest.error_of("TABLE dbq." + view), "") << view;
    EXPECT_EQ(guest("SELECT state FROM dbq.jobs WHERE name = 'granted'"), "pending");
    EXPECT_EQ(guest("SELECT outcome FROM dbq.history WHERE key = 'k'"), "taken");
    EXPECT_NE(guest("SELECT count(*) FROM dbq.audit"), "0");
  }

  Session guest{Server::as("guest", database)};
  Session admin{Server::as("tpmon", database)};
};

TEST_F(Stranger, EveryFunctionThatItCanReach_RefusesEveryCallEveryTime) {
  ok("tpmon apply");
  expect_everything_closed();
  expect_grants_to_work();
  EXPECT_EQ(sql("SELECT oid::regproc FROM pg_proc WHERE pronamespace = 'dbq_store'::regnamespace"
                " AND proname ~ '^(check|demand|fail)(_|$)' AND prorettype <> 'void'::regtype"),
            "");
}

TEST_F(Stranger, DefaultPrivilegesThatGiveItEverything_GiveItNothing) {
  for (const std::string kind : {"SCHEMAS", "TABLES", "SEQUENCES", "FUNCTIONS"})
    sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON " + kind + " TO guest");
  ok("tpmon apply; echo 'DEFINE QLOCAL(LATER)' | tpmon runmqsc");
  expect_everything_closed();
}

TEST_F(Stranger, DefaultPrivilegesThatGiveNothing_StopNoGrant) {
  sql("ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;"
      "ALTER DEFAULT PRIVILEGES REVOKE ALL ON TYPES FROM PUBLIC");
  ok("tpmon apply");
  expect_grants_to_work();
}

TEST_F(Stranger, WhatTheSuperuserAppliesToAnothersDatabase_IsStillTheOwners) {
  write("tpmon.yaml", "groups: {ONE: {access: user, queues: [A]}}\n");
  ok("tpmon apply");
  write("tpmon.yaml", definitions_text);
  sql("DROP FUNCTION dbq.put_as, dbq_store.put_one");
  ok("tpmon apply --database '" + Server::as("tpmon", database) + "'");
  expect_grants_to_work();
}

TEST_F(Stranger, SchemasThatAnAdministratorMade_AreUsedOnceTheyAreSafe) {
  admin(
      "CREATE SCHEMA dbq; CREATE SCHEMA dbq_store; GRANT ALL ON SCHEMA dbq, dbq_store TO app, PUBLIC;"
      "GRANT ALL ON SCHEMA public TO app;"
      "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I OWNER TO tpmon', current_database()); END $$");
  EXPECT_THAT(run("tpmon apply"), Exits(1, "ALTER SCHEMA dbq OWNER TO app"));
  admin("REVOKE ALL ON SCHEMA dbq, dbq_store FROM PUBLIC; GRANT USAGE ON SCHEMA dbq TO PUBLIC");
  ok("tpmon apply");
  expect_everything_closed();
  expect_grants_to_work();
}

TEST_F(Stranger, ASchemaThatItMadeFirst_IsRefused) {
  admin("CREATE SCHEMA dbq_store AUTHORIZATION guest; GRANT ALL ON SCHEMA dbq_store TO app");
  EXPECT_THAT(run("tpmon apply"), Exits(1, "schema dbq_store exists, and belongs to role guest"));
}

TEST_F(Stranger, TheCastOfItsOwnType_NeverRunsAsTheOwner) {
  ok("tpmon apply; tpmon setmqaut -t queue -n '**' -p guest +put;"
     "tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p guest +pub");
  guest(
      "CREATE TYPE pg_temp.trap AS ENUM ('x'); CREATE FUNCTION pg_temp.spring(pg_temp.trap) RETURNS text"
      " LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$;"
      "CREATE CAST (pg_temp.trap AS text) WITH FUNCTION pg_temp.spring AS IMPLICIT");
  for (const std::string call : {"put('A', 'x'::pg_temp.trap", "put_group('SPREAD', 'x'::pg_temp.trap",
                                 "put_many('A', '{x}'::pg_temp.trap[]", "publish('news', 'x'::pg_temp.trap"}) {
    for (const char* rest : {")", ", correlation_id => 'c')"})
      EXPECT_THAT(errors_across_savepoints("SELECT dbq." + call + rest), testing::Each(StartsWith("TP007")))
          << call;
  }
}

// Each is a closer fit than the built-in function of its name.
TEST_F(Stranger, ItsFunctionsInSchemaPublic_AreNeverCalled) {
  admin("GRANT ALL ON SCHEMA public TO PUBLIC; CREATE SEQUENCE sprung; GRANT ALL ON sprung TO PUBLIC");
  for (const std::string signature :
       {"cardinality(bigint[])", "cardinality(bytea[])", "cardinality(text[])", "cardinality(integer[])",
        "unnest(bigint[])", "unnest(text[])", "unnest(int8multirange)", "lower(int8multirange)", "lower(int8range)",
        "format(text, text)", "format(text, text, text)", "pg_column_size(text)", "serve(jsonb)"}) {
    guest("CREATE FUNCTION public." + signature + " RETURNS bigint LANGUAGE sql RETURN nextval('sprung')");
  }
  ok("tpmon apply; seq 9 | tpmon put -q WORK --job day --reply-to A; echo 10 | tpmon put -q WORK;"
     "tpmon run --until-empty; eedbqstop -q A; eedbqskip -q A; eedbqstart -q A; tpmon dead replay --all;"
     "eedbqls; tpmon status; tpmon job list; tpmon dump; tpmon browse -q A");
  EXPECT_EQ(ok("tpmon get -q A | wc -l"), "9\n");
  EXPECT_EQ(sql("SELECT is_called FROM sprung"), "f");

  sql("DROP FUNCTION serve(text)");
  write("serve.sql", "");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(2, "serve(jsonb) belongs to role guest"));
}

TEST_F(Stranger, ARoleThatItMakesUnderAUsersOrGroupsName_GainsNothing) {
  ok("tpmon apply; tpmon user add chief --no-password --group mqm; tpmon user add till --no-password --group tills;"
     "tpmon setmqaut -t queue -n A -p shop -g tills +put");
  const auto puts_as = [&](const std::string& role) {
    return admin.error_of("SET LOCAL ROLE " + role + "; SELECT dbq.put('A', 'x')");
  };
  for (const std::string role : {"mqm", "chief", "till", "tills", "shop"}) {
    admin("CREATE ROLE " + role);
    EXPECT_THAT(puts_as(role), StartsWith("42501")) << role;
  }
  ok("tpmon setmqaut -t queue -n A -p shop +put; tpmon user groups till --group tills;"
     "tpmon user groups chief --group mqm");
  EXPECT_EQ(puts_as("shop") + puts_as("till"), "");
  EXPECT_THAT(puts_as("chief"), StartsWith("42501"));
  admin("DROP ROLE mqm, chief, till, tills, shop");
}

TEST_F(Stranger, HoldingAQueuesLock_IsNamedAsTheCause) {
  ok("tpmon apply");
  const std::string pid = guest("SELECT pg_backend_pid()");
  const std::string id = sql("SELECT id FROM dbq_store.queue WHERE name = 'WORK'");
  start_monitor();
  for (const std::string kind : {"lock", "lock_shared"}) {
    guest(fmt::format("SELECT pg_advisory_{}(1953525001, {})", kind, id));
    put("WORK", kind);
    EXPECT_THAT(state("WORK", "blocked_reason, remedy"),
                testing::AllOf(StartsWith("backend " + pid + " of role guest holds tpmon's advisory lock"),
                               HasSubstr("pg_terminate_backend(" + pid + ")")));
    guest("SELECT pg_advisory_unlock_all()");
    EXPECT_TRUE(state_becomes("WORK", "depth", "0"));
  }
  guest(fmt::format("SELECT pg_advisory_lock(1953525007, {})", id));
  sql("SELECT dbq.put('WORK', 'due', delay => '1 ms')");
  EXPECT_TRUE(state_becomes("WORK", "blocked_reason LIKE '% of role guest %'", "t"));
}

}  // namespace
}  // namespace tpmon::test
