// What each call, view and command costs when there is ten times as much of everything. The cost is in buffers.

#include <fmt/core.h>

#include <map>
#include <utility>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using Costs = std::map<std::string, std::int64_t>;

// `{0}` stands for a queue, and `{1}` for its group.
const std::vector<std::string> statements{
    "SELECT dbq.put('{0}', 'x')",
    "SELECT dbq.put('{0}', 'x', key => 'k', dedup => 'new', reply_to => '{0}', expiry => '1 day')",
    "SELECT dbq.put('{0}', 'x', dedup => 'id 7')",
    "SELECT dbq.put('{0}', 'x', delay => '1 day')",
    "SELECT dbq.put('{0}'::name, 'x'::text, key => relname::text) FROM pg_class WHERE oid = 1259",
    "SELECT dbq.put_many('{0}', '{{x,y}}'::text[], dedups => '{{id 7,new}}')",
    "SELECT dbq.put_group('{1}', 'x', key => 'k', dedup => 'new')",
    "SELECT dbq.publish('rates/spot/pair7/bid', 'x', dedup => 'new')",
    "SELECT dbq.get('{0}')",
    "SELECT dbq.get('{0}', 10)",
    "SELECT dbq.get('{0}', correlation_id => '7')",
    "SELECT dbq.get('{0}', correlation_id => 7)",
    "SELECT dbq.get('{0}', correlation_id => 'none')",
    "SELECT dbq.cancel('{0}', dedup => 'timer 7')",
    "SELECT dbq.cancel('{0}', id => 0)",
    "SELECT * FROM dbq.queues WHERE queue = '{0}'",
    "SELECT * FROM dbq.jobs WHERE name = 'job 7'",
    "SELECT * FROM dbq.job_results WHERE job = 'job 7'",
    "SELECT * FROM dbq.dead_letters WHERE id = 7",
    "SELECT * FROM dbq.delayed_messages WHERE dedup = 'timer 7'",
    "SELECT * FROM dbq.audit WHERE queue = '{0}' ORDER BY id DESC LIMIT 5",
    "SELECT * FROM dbq.history WHERE id = 7",
    "SELECT * FROM dbq.history WHERE dedup = 'id 7'",
    "SELECT * FROM dbq.history WHERE key = 'k'",
    "SELECT * FROM dbq.history WHERE job = 'job 7'",
    "SELECT * FROM dbq.held_keys WHERE queue = '{0}'",
};

const std::vector<std::string> commands{
    "eedbqls -q {0}",
    "echo x | tpmon put -q {0} --dedup new",
    "tpmon get -q {0} -n 1",
    "tpmon browse -q {0} -n 3",
    "tpmon job status 'job 7'",
    "tpmon dead list",
    "tpmon dead list --summary",
    "tpmon dead list --job 'job 7'",
    "tpmon audit -q {0} -n 5",
    "tpmon delayed list -q {0}",
    "tpmon history --dedup 'id 7'",
    "tpmon history --key k",
    "tpmon stats -q {0}",
    "tpmon job results 'job 7'",
    "tpmon dead show --id $(tpmon dead list | awk 'NR == 2 {{print $1}}')",
    "tpmon dead replay --job 'job 7'",
    "tpmon dead purge --job 'job 7'",
    "! tpmon delayed cancel -q {0} --dedup none",
    "tpmon key list -q {0}",
    "tpmon schedule list",
    "echo x | tpmon pub rates/spot/pair7/bid",
    "eedbqstop -q {0} && eedbqskip -q {0} && eedbqstart -q {0}",
    "eedbqinhibit -q {0} -s on && eedbqinhibit -q {0} -s off",
    "echo 'DISPLAY QLOCAL({0}) ALL' | tpmon runmqsc",
    "echo 'DISPLAY QSTATUS({0}) ALL' | tpmon runmqsc",
    "echo 'DISPLAY SUB(S7) ALL' | tpmon runmqsc",
    "tpmon setmqaut -t queue -n {0} -p guest +put +get +dsp",
    "echo \"DISPLAY AUTHREC PROFILE({0}) OBJTYPE(QUEUE) MATCH(EXACT)\" | tpmon runmqsc",
};

class FlatCost : public System, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    define(
        "groups: {FREE: {access: user, queues: [F], history: 1d}, LIMITED: {access: user, queues: [L], capacity: "
        "1000000},"
        " OTHER: {access: user, queues: [DEAD, COPIES]}}");
    ok("tpmon setmqaut -t queue -n '**' -p guest +put +get +dsp; tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p "
       "guest +pub");
    sql(R"(GRANT SELECT ON ALL TABLES IN SCHEMA dbq TO guest;
      CREATE FUNCTION buffers(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
      DECLARE plan json;
      BEGIN
        EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || statement INTO plan;
        RAISE SQLSTATE 'ZZ001';
      EXCEPTION WHEN SQLSTATE 'ZZ001' THEN
        RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::bigint + (plan #>> '{0,Plan,Shared Read Blocks}')::bigint;
      END $$;
      CREATE PROCEDURE grow(first int, last int) LANGUAGE plpgsql AS $$
      DECLARE queue text;
      BEGIN
        FOREACH queue IN ARRAY '{F,L}'::text[] LOOP FOR n IN first .. last LOOP
          PERFORM dbq.put(queue, repeat('x', 200), correlation_id => n::text, dedup => 'id ' || n);
          BEGIN PERFORM dbq.put(queue, 'undone'); RAISE 'no'; EXCEPTION WHEN raise_exception THEN END;
          IF n % 100 = 0 THEN COMMIT; END IF;
        END LOOP;
        PERFORM dbq.put_many(queue, array_agg(repeat('x', 200)), dedups => array_agg('timer ' || n), delay => '1 day') FROM generate_series(first, last) n;
        END LOOP;
        PERFORM dbq.put('DEAD', repeat('x', 200)) FROM generate_series(first, last);
      END $$;
      CREATE PROCEDURE define_more(first int, last int) LANGUAGE plpgsql AS $$
      BEGIN
        FOR n IN first .. last LOOP
          PERFORM dbq_store.open_job('job ' || n, 'file', n::text, 0, '-q F', '', true, true, NULL),
                  dbq_store.add_to_audit('test', 'COPIES', repeat('x', 200), NULL),
                  dbq_store.set_authority('QUEUE', 'guest', false, 'APP' || n || '.*', '{put}', '{}'),
                  dbq_store.define_queue('IDLE' || n, NULL, NULL);
          COMMIT;
        END LOOP;
      END $$)");
    // Its reads would be counted with a command's.
    sql(R"(DO $$ DECLARE each regclass; BEGIN
      FOR each IN SELECT oid FROM pg_class WHERE relnamespace = 'dbq_store'::regnamespace AND relkind = 'r' LOOP
        EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = off)', each);
      END LOOP; END $$)");
    sql("CREATE TABLE marks ()");
    sql("SET synchronous_commit = off");
    if (GetParam()) start_monitor();
  }

  void grow(int first, int last) {
    sql("UPDATE dbq_store.queue SET capacity = 1000000 WHERE name = 'L'");
    if (first > 1) open_put_("COMMIT");
    sql(fmt::format("CALL define_more({}, {})", first / 10 + 1, last / 10));
    ok(
        fmt::format("seq -f \"DEFINE SUB(S%g) TOPICSTR('rates/+/pairN/bid') DEST(COPIES)\" {} {} |"
                    " sed -E 's/(S([0-9]+).*pair)N/\\1\\2/' | tpmon runmqsc >/dev/null",
                    first / 10 + 1, last / 10));
    open_put_("BEGIN; SELECT dbq.put('F', 'open'), dbq.put('L', 'open')");
    sql(fmt::format("CALL grow({}, {})", first, last));
    ok("eedbqstop -q DEAD; eedbqskip -q DEAD -s all; eedbqstart -q DEAD");
    // The bound that spares most puts a look at the depth does not help here.
    sql(fmt::format("UPDATE dbq_store.queue SET capacity = {} WHERE name = 'L'", last + 50));
    if (!GetParam()) sql("SELECT dbq_store.take_census(id) FROM dbq_store.queue WHERE name IN ('F', 'L', 'DEAD')");
    ASSERT_TRUE(
        becomes(fmt::format("SELECT bool_and(dormant > {} AND lower(uncounted) > drawn) FROM dbq_store.queue q, "
                            "dbq_store.newest_census(q.id) WHERE name IN ('F', 'L')",
                            last - first),
                "t"));
    sql("ANALYZE");
  }

  // Of tpmon's tables, by every session that has ended. The one row of `manager` has a dead version for each
  // change that this test has made to the catalog, and nothing vacuums them here.
  std::int64_t buffers_so_far() {
    EXPECT_TRUE(becomes(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tpmon'",
        "0"));
    // PostgreSQL 14 gathers the counts late, but in order. So a later session's count shows that the others are in.
    Session{database}("INSERT INTO marks DEFAULT VALUES");
    EXPECT_TRUE(becomes("SELECT pg_stat_get_tuples_inserted('marks'::regclass) = count(*) FROM marks", "t"));
    return std::stoll(
        sql("SELECT sum(pg_stat_get_blocks_fetched(oid)) FROM pg_class WHERE relnamespace = "
            "'dbq_store'::regnamespace AND relname <> 'manager'"));
  }

  Costs measure() {
    Costs costs;
    const auto least_of = [&](const std::string& name, int tries, const auto& cost) {
      costs[name] = INT64_MAX;
      while (tries-- > 0) costs[name] = std::min<std::int64_t>(costs[name], cost());
    };
    for (const auto& [queue, group] : {std::pair{"F", "FREE"}, {"L", "LIMITED"}}) {
      for (const std::string& form : statements) {
        const std::string statement = fmt::format(fmt::runtime(form), queue, group);
        least_of(statement, 8, [&] { return std::stoll(guest_("SELECT buffers($1)", {statement})); });
      }
    }
    least_of(scan, 1, [&] { return std::stoll(guest_("SELECT buffers($1)", {scan})); });
    // A monitor's own work would be counted with a command's.
    for (const std::string& form : GetParam() ? std::vector<std::string>() : commands) {
      const std::string command = fmt::format(fmt::runtime(form), "L");
      std::int64_t counted = buffers_so_far();
      least_of(command, 3, [&] {
        ok(command);
        const std::int64_t before = std::exchange(counted, buffers_so_far());
        return counted - before;
      });
      EXPECT_GT(costs[command], 0) << command;
    }
    return costs;
  }

  static constexpr const char* scan = "SELECT max(length(body)) FROM dbq.dead_letters";
  Session open_put_{database};
  Session guest_{Server::as("guest", database)};
};

TEST_P(FlatCost, TenTimesAsMuchOfEverything_CostsAboutTheSame) {
  grow(1, 1500);
  const Costs small = measure();
  grow(1501, 15'000);
  for (const auto& [name, cost] : measure()) {
    // An index may gain a level.
    EXPECT_EQ(cost <= small.at(name) * 3 / 2 + 10, name != scan)
        << name << ": from " << small.at(name) << " buffers to " << cost;
  }
}

TEST_P(FlatCost, APutLateInALongTransaction_CostsWhatAnEarlyOneDoes) {
  const std::string put =
      "SELECT dbq.put('L', 'x', dedup => gen_random_uuid()::text), dbq.put('L', 'x', delay => '1 day')";
  const auto cost_after = [&](int puts) {
    guest_(fmt::format("{} FROM generate_series(1, {})", put, puts));
    return std::stoll(guest_("SELECT min(buffers($1)) FROM generate_series(1, 5)", {put}));
  };
  guest_("BEGIN");
  const std::int64_t early = cost_after(500);
  EXPECT_LE(cost_after(4500), early * 3 / 2 + 10);
}

TEST_P(FlatCost, ADepthAfterPutsFromSql_CountsOnlyTheLatest) {
  const auto cost_after = [&](int puts) {
    guest_(fmt::format("SELECT count(dbq.put('F', repeat('x', 200))) FROM generate_series(1, {})", puts));
    return std::stoll(guest_("SELECT min(buffers($1)) FROM generate_series(1, 5)",
                             {"SELECT * FROM dbq.queues WHERE queue = 'F'"}));
  };
  const std::int64_t early = cost_after(2000);
  // A put leaves the census to a monitor that is taking one just then.
  if (cost_after(18'000) > early * 3 / 2 + 10) {
    EXPECT_TRUE(GetParam() && eventually([&] { return cost_after(0) <= early * 3 / 2 + 10; }));
  }
  EXPECT_EQ(state("F", "depth"), "20000");
}

INSTANTIATE_TEST_SUITE_P(Monitor, FlatCost, testing::Bool());

using Upkeep = System;

TEST_F(Upkeep, NumbersBesideAnOpenPut_AreFoundWhenItCommitsAndForgottenWhenItDoesNot) {
  define("groups: {U: {access: user, queues: [A]}}");
  const auto census = [&] {
    return sql("SELECT dbq_store.take_census(1); SELECT waiting, dormant, gone FROM dbq_store.newest_census(1)");
  };
  Session first(database);
  Session second(database);
  first("BEGIN; SELECT dbq.put('A', 'a')");
  sql("BEGIN; SELECT dbq.put('A', 'undone'); ROLLBACK; SELECT dbq.put('A', 'c')");
  EXPECT_EQ(census(), "1|2|0");
  second("BEGIN; SAVEPOINT s; SELECT dbq.put('A', 'd')");
  first("SELECT dbq.put('A', 'e')");
  EXPECT_EQ(census(), "1|4|0");
  EXPECT_EQ(first("SELECT depth FROM dbq.queues WHERE queue = 'A'"), "3");
  second("COMMIT");
  EXPECT_EQ(state("A", "depth"), "2");
  EXPECT_EQ(census(), "2|3|0");
  first("COMMIT");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('A', 3)"), "a,c,d");
  EXPECT_EQ(state("A", "depth"), "1");
  EXPECT_EQ(census(), "1|0|4");
  EXPECT_EQ(sql("SELECT body, (SELECT count(*) FROM dbq_store.dormant) FROM dbq.get('A', 3)"), "e|0");
}

TEST_F(Upkeep, ALongPut_KeepsNoOtherCensusOut) {
  define("groups: {U: {access: user, queues: [A]}}");
  Session open(database);
  open("BEGIN; SELECT count(dbq.put('A', 'x')) FROM generate_series(1, 1500)");
  sql("SELECT count(dbq.put('A', 'x')) FROM generate_series(1, 1500)");
  const std::string census = "SELECT waiting, dormant FROM dbq_store.newest_census(1)";
  EXPECT_EQ(sql(census), "1500|1500");
  open("SELECT count(dbq.put('A', 'x')) FROM generate_series(1, 1500); COMMIT");
  EXPECT_EQ(state("A", "depth"), "4500");
  EXPECT_EQ(sql("SELECT dbq_store.take_census(1);" + census), "4500|0");
}

TEST_F(Upkeep, AHistoryThatBegins_FindsWhatIsWaiting) {
  define("groups: {U: {access: user, queues: [A]}}");
  sql("SELECT dbq.put('A', 'x', dedup => 'early')");
  define("groups: {U: {access: user, queues: [A], history: 1d}}");
  EXPECT_EQ(sql("SELECT dedup, outcome FROM dbq.history"), "early|waiting");
}

TEST_F(Upkeep, OldAuditEntriesAndDeletedDynamicQueues_GoUnlessAMessageCameLate) {
  define("audit: 30d\ngroups: {U: {access: user, queues: [A]}}");
  const std::string make = "SELECT dbq_store.make_dynamic_queue('D.', 'M', NULL, NULL, 'u', NULL)";
  const std::array made{sql(make), sql(make), sql(make)};
  sql("UPDATE dbq_store.audit SET at = at - interval '31 d' WHERE queue = $1", {made[0]});
  Session late(database);
  late("BEGIN; SELECT dbq.put('" + made[1] + "', 'late')");
  for (const std::string& name : made) sql("SELECT dbq_store.delete_queue($1)", {name});
  const std::string kept = "SELECT name FROM dbq_store.queue WHERE retired ORDER BY id";
  sql("SELECT dbq_store.forget_dynamic_queues()");
  late("COMMIT");
  start_monitor();
  EXPECT_TRUE(becomes(kept, made[1] + "," + made[2]));
  EXPECT_TRUE(becomes("SELECT count(*) FROM dbq.audit WHERE action = 'made from model M'", "2"));
  const std::string sequences = "SELECT count(*) FROM pg_class WHERE relkind = 'S'";
  const std::string before = sql(sequences);
  EXPECT_EQ(sql("SELECT dbq.put($1, 'x'::text) > 0", {sql(make)}), "t");
  EXPECT_EQ(sql(sequences), before);
  EXPECT_EQ(sql("SELECT body FROM dbq.get($1)", {made[1]}), "late");
}

}  // namespace
}  // namespace tpmon::test
