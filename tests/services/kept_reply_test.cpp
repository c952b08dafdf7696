// history_bodies: what each kind of service replied is kept, and a repeated call gets it.

#include <nlohmann/json.hpp>

#include "apart.hpp"

namespace tpmon::test {
namespace {

class KeptReply : public ApartSystem, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    ApartSystem::SetUp();
    sql("CREATE FUNCTION one(body text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
        " IF body = 'reject' THEN PERFORM dbq.reject('not wanted'); END IF;"
        " INSERT INTO effect (body) VALUES (body); RETURN substring(body FROM 'reply=(.*)'); END $$;"
        "CREATE FUNCTION many(bodies text[]) RETURNS text[] LANGUAGE sql AS 'SELECT array_agg(one(b)) FROM "
        "unnest(bodies) b'");
    define_apart(GetParam(), "batch: 8", "history_bodies: 30d");
  }

  static constexpr const char* kept =
      "SELECT outcome, convert_from(body, 'UTF8'), convert_from(reply, 'UTF8') FROM dbq.history ORDER BY id, at";
};

TEST_P(KeptReply, TheHistoryHasEachBodyAndReply_UntilTheirTimeIsUp) {
  ok("echo reply=job | tpmon put -q A --job day --results; echo reply=asked | tpmon put -q A --reply-to OUT");
  put("A", "reply=unasked silent reject");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql(kept),
            "processed|reply=job|job,processed|reply=asked|asked,processed|reply=unasked|unasked,processed|silent|,"
            "rejected|reject|");
  EXPECT_EQ(ok("tpmon get -q OUT; tpmon job results day | tail -n 1"), "asked\n1,processed,job,\n");
  sql("UPDATE dbq_store.history SET forget_body_at = now(); UPDATE dbq_store.kept_reply SET forget_at = now()");
  EXPECT_EQ(sql("SELECT count(*), count(body), count(reply) FROM dbq.history"), "5|0|0");
  start_monitor();
  EXPECT_TRUE(becomes(
      "SELECT count(*), count(body), (SELECT count(*) FROM dbq_store.kept_reply) FROM dbq_store.history", "5|0|0"));
}

TEST_P(KeptReply, ARepeatedCall_GetsItsFirstAnswer) {
  start_monitor();
  const auto call = [&](const std::string& body, const std::string& id, const std::string& more = "") {
    return run(fmt::format("echo {} | tpmon call -q A --dedup {} --wait 300 {}", body, id, more));
  };
  EXPECT_EQ(call("reply=900", "a").out, "900\n");
  const Finished again = call("reply=other", "a");
  EXPECT_EQ(again.out, "900\n");
  EXPECT_THAT(again, Exits(0, "was not run again"));
  EXPECT_EQ(nlohmann::json::parse(call("x", "a", "--json").out)[0]["properties"],
            nlohmann::json({{"status", "duplicate"}, {"first", "ok"}, {"first_reply", true}}));
  EXPECT_THAT(call("reject", "b"), Exits(1, "not wanted"));
  EXPECT_THAT(call("reply=other", "b"), Exits(1, "not wanted"));
  EXPECT_EQ(effects(), "reply=900");
  sql("UPDATE dbq_store.kept_reply SET forget_at = now()");
  EXPECT_FALSE(nlohmann::json::parse(call("x", "a", "--json").out)[0]["properties"].contains("first_reply"));
}

using KeptReplies = System;

TEST_F(KeptReplies, ABatchThatGivesNone_GoesOnAsItDidWithoutThem) {
  sql("CREATE FUNCTION mute(text[]) RETURNS text[] LANGUAGE sql AS $$ SELECT '{}'::text[] $$");
  define("groups: {G: {queues: [A], history_bodies: 1d, service: {sql: mute}}}");
  put("A", "a b");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT outcome, reply FROM dbq.history"), "processed|,processed|");
}

INSTANTIATE_TEST_SUITE_P(Service, KeptReply,
                         testing::Values("sql: one", "sql: many", "module: libprobe.so, entry: probe",
                                         "module: libprobe.so, entry: probe, processes: 1",
                                         "command: [/usr/bin/python3, probe.py]", "command: [node, probe.cjs]"));

}  // namespace
}  // namespace tpmon::test
