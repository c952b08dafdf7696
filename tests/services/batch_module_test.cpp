// A module that takes a whole batch.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

struct BatchSetting {
  const char* name;
  const char* group;
  const char* service;
};

class WholeBatch : public System, public testing::WithParamInterface<BatchSetting> {
 protected:
  void SetUp() override {
    define(
        fmt::format("groups: {{G: {{queues: [A], {} service: {{module: libprobe.so, entry: probe_all, batch: 8, "
                    "max_transactions: 1{}}}}},"
                    " U: {{access: user, queues: [OUT]}}}}",
                    GetParam().group, GetParam().service));
  }
  void put_in_order(const std::string& words) {
    sql("SELECT dbq.put('A', string_to_table($1, ' '), key => '')", {words});
  }
};

TEST_P(WholeBatch, EachMessageKeepsItsPropertiesAndGetsItsReply) {
  sql(R"(SELECT dbq.put('A', body, key, reply_to => 'OUT', correlation_id => id::text, properties => jsonb_build_object('echo', echo))
         FROM (VALUES (1, 'NULL', 'k', 'one'), (2, '"\{', NULL, ''), (3, 'call', NULL, ''), (4, '', NULL, 'four')) t(id, body, key, echo))");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql(R"(SELECT body FROM effect ORDER BY body COLLATE "C")"), R"(,"\{,NULL\x6b,call,called)");
  EXPECT_EQ(sql("SELECT correlation_id, body FROM dbq.get('OUT', 9)"), "1|one,3|,4|four");
}

TEST_P(WholeBatch, AReply_MustNameItsMessage) {
  sql("SELECT dbq.put('A', 'select', '', reply_to => 'OUT', correlation_id => n::text) FROM generate_series(1, 3) "
      "n");
  put_in_order("unaddressed");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "reply takes a message as its first argument"));
  EXPECT_EQ(sql("SELECT correlation_id, body FROM dbq.get('OUT', 9)"), "1|1,2|2,3|3");
}

TEST_P(WholeBatch, AReject_IsChargedToItsMessageAlone) {
  put_in_order("a b c d e reject f g h");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,b,c,d,e,f,g,h");
  EXPECT_EQ(sql("SELECT count(DISTINCT xid) < 8 FROM effect"), "t") << "they did not all run alone";
  EXPECT_EQ(sql("SELECT body, error FROM dbq_store.dead_letter"), "reject|unwanted");
}

TEST_P(WholeBatch, AChainedCommit_RunsEachMessageOnce) {
  put_in_order("a chain b");
  ok("tpmon run --until-empty");
  EXPECT_EQ(transactions(), "a,chain,b");
}

TEST_P(WholeBatch, AFault_StopsTheQueueAtItsMessage) {
  for (const std::string fault : {"throw", "crash"}) {
    sql("TRUNCATE effect");
    put_in_order("a b " + fault + " c");
    EXPECT_EQ(run("tpmon run --until-empty").status, 1);
    EXPECT_EQ(effects(), "a,b");
    EXPECT_THAT(sql("SELECT stop_reason FROM dbq.queues WHERE queue = 'A'"),
                HasSubstr(fault == "throw" ? "message 3" : "message 7"));
    ok("eedbqskip -q A; eedbqstart -q A; tpmon run --until-empty");
    EXPECT_EQ(effects(), "a,b,c");
  }
}

INSTANTIATE_TEST_SUITE_P(Each, WholeBatch,
                         testing::Values(BatchSetting{"Plain", "", ""}, BatchSetting{"Keyed", "ordering: key,", ""},
                                         BatchSetting{"InAProcess", "", ", processes: 1"}),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tpmon::test
