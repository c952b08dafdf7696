// Every field of a message survives every way in which a message moves.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Content : public System {
 protected:
  void SetUp() override {
    far("SET bytea_output = escape");
    define(fmt::format(
        "resource_managers: [{{name: FAR, database: '{}'}}]\n"
        "groups:\n  NEAR: {{access: user, queues: [A]}}\n  BOX: {{access: user, queues: [ASIDE, REPLY]}}\n"
        "  AWAY: {{access: user, resource_manager: FAR, queues: [B]}}\n"
        "  WORK: {{queues: [FAILING], service: {{sql: fail}}}}\n",
        far_database));
    sql("CREATE FUNCTION fail(bytea) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$");
    sql(R"(CREATE TABLE sample AS SELECT * FROM jsonb_populate_record(NULL::dbq_store.content, jsonb_build_object(
             'id', 77, 'put_at', '2020-01-02 03:04:05.678901Z', 'expires_at', '2999-01-01Z', 'ready_at', '2021-01-01Z', 'record', 3, 'job_id', 4,
             'group_id', (SELECT id FROM dbq_store.queue_group WHERE name = 'NEAR'), 'replays', 5, 'other_attempts', 6,
             'keeps_result', true, 'sender', 'ann', 'job', 'day', 'key', 'k', 'dedup', 'd', 'correlation_id', 'c', 'reply_to', 'TMP0123456789ABCDEF0123',
             'call', gen_random_uuid(), 'properties', jsonb_build_object('tenant', 'acme', 'fee', 1.5),
             'header', jsonb_build_object('topic', 'news'), 'labels', jsonb_build_object('JMSType', 't'), 'envelope', 'wrap', 'body', 'text')))");
  }

  void store(const std::string& queue, const std::string& due_at = "NULL") {
    sql(fmt::format(
        "SELECT dbq_store.store(dbq_store.find_queue('{}'), ARRAY[ROW(s.*)::dbq_store.content], {}) FROM sample s",
        queue, due_at));
  }

  // The fields in which a table's one row differs from the sample.
  std::string changed_in(const std::string& table, Session* where = nullptr) {
    const std::string row = (where == nullptr ? sql : *where)("SELECT to_jsonb(m) FROM dbq_store." + table + " m");
    return sql(
        "SELECT f.key FROM sample s, jsonb_each(to_jsonb(s)) f WHERE f.value IS DISTINCT FROM $1::jsonb -> f.key"
        " ORDER BY 1",
        {row});
  }

  const std::string far_database = Server::shared().new_database_with_schema();
  Session far{far_database};
};

TEST_F(Content, TheSampleHasEveryField) {
  EXPECT_EQ(sql("SELECT f.key FROM sample s, jsonb_each(to_jsonb(s)) f WHERE f.value = 'null'"), "");
}

TEST_F(Content, SurvivesADelay_ADeadLetter_AndAReplay) {
  store("A", "'2021-01-01Z'");
  EXPECT_EQ(changed_in("delayed"), "");
  ok("tpmon run --until-empty");
  EXPECT_EQ(changed_in("message"), "");
  ok("eedbqstop -q A; eedbqskip -q A");
  EXPECT_EQ(changed_in("dead_letter"), "");
  ok("tpmon dead replay --all");
  EXPECT_EQ(changed_in("message"), "expires_at,ready_at,replays");
}

TEST_F(Content, SurvivesBeingSetAside) {
  ok("echo 'ALTER QLOCAL(FAILING) BOTHRESH(1) BOQNAME(ASIDE)' | tpmon runmqsc");
  store("FAILING");
  ok("tpmon run --until-empty");
  EXPECT_EQ(state("ASIDE", "depth"), "1");
  EXPECT_EQ(changed_in("message"), "group_id,job_id,keeps_result,other_attempts,replays");
}

TEST_F(Content, SurvivesForwarding_ButForTheNumbersOfItsOwnDatabase) {
  store("B");
  ok("tpmon run --until-empty");
  EXPECT_EQ(changed_in("message", &far), "group_id,id,job_id,keeps_result,other_attempts,replays");
}

}  // namespace
}  // namespace tpmon::test
