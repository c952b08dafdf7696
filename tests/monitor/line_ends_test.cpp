// get, browse and sub, on bodies that hold a line end.

#include "dbq/queue/line_rule.hpp"
#include "tests/support/channel_system.hpp"

namespace tpmon::test {
namespace {

MATCHER_P(StopsAfter, printed, "prints " + testing::PrintToString(printed) + ", names --json and exits 1") {
  return arg.status == 1 && arg.out == printed && arg.err.find("Use --json") != std::string::npos;
}

// The parameter says whether the commands go through a channel.
class LineEnds : public ChannelSystem, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    ChannelSystem::SetUp();
    if (GetParam()) way = open_channel();
  }
  void publish(const std::string& words) {
    sql("SELECT dbq.publish('news', word) FROM string_to_table($1, ' ') word", {words});
  }
  // How many messages are left, and how many of them have been charged.
  std::string left() {
    return sql("SELECT count(*), count(*) FILTER (WHERE rollbacks > 0) FROM dbq_store.message");
  }

  std::string way;
};

TEST_P(LineEnds, AmongSeveral_GetStopsThereAndLeavesTheRestUncharged) {
  put("A", "a b c\nd e");
  EXPECT_THAT(run("tpmon browse -q A"), StopsAfter("a\nb\n"));
  EXPECT_THAT(run("tpmon get -q A" + way), StopsAfter("a\nb\n"));
  EXPECT_EQ(left(), "2|0");
  EXPECT_THAT(run("tpmon browse -q A"), StopsAfter(""));
  EXPECT_THAT(run("tpmon get -q A -n 2" + way), StopsAfter(""));
  EXPECT_EQ(left(), "2|0");
  EXPECT_THAT(ok("tpmon get -q A --json" + way), testing::ContainsRegex(R"("c\\nd".*"e")"));
  EXPECT_EQ(left(), "0|0");
}

TEST_P(LineEnds, AloneOrAskedForAlone_ItIsPrintedWhole) {
  put("A", "a\nb c\nd");
  EXPECT_EQ(ok("tpmon browse -q A -n 1; tpmon get -q A -n 1" + way), "a\nb\na\nb\n");
  EXPECT_EQ(ok("tpmon browse -q A; tpmon get -q A" + way), "c\nd\nc\nd\n");
  EXPECT_EQ(left(), "0|0");
}

TEST_P(LineEnds, AtTheStartOfALaterBatch_ItIsNotTakenForTheOnlyMessage) {
  ok("seq 500 | tpmon put -q A; echo last | tpmon put -q A --whole");
  EXPECT_THAT(run("tpmon get -q A" + way), StopsAfter(ok("seq 500")));
  EXPECT_EQ(left(), "1|0");
}

TEST_P(LineEnds, MessagesThatAreStillOnTheirWay_AreNotCharged) {
  put("A", "a b\nc");
  sql("SELECT dbq.put('A', repeat('x', 100000)) FROM generate_series(1, 300)");
  EXPECT_THAT(run("tpmon get -q A" + way), StopsAfter("a\n"));
  EXPECT_EQ(left(), "301|0");
}

TEST_P(LineEnds, OnceOneIsPrinted_ALaterArrivalStays) {
  put("A", "a\nb");
  const auto get = spawn("exec tpmon get -q A -n 2 --wait 1000" + way);
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  put("A", "c");
  EXPECT_THAT(get->wait(), StopsAfter("a\nb\n"));
  EXPECT_EQ(left(), "1|0");
}

TEST_P(LineEnds, Sub_StopsThereToo) {
  const std::string durable = "tpmon sub news --durable d --wait 0" + way;
  ok(durable);
  const auto passing = spawn("exec tpmon sub news" + way);
  ASSERT_TRUE(passing->logs("Subscribed"));
  publish("a b\nc d");
  EXPECT_THAT(passing->wait(), StopsAfter("a\n"));
  EXPECT_THAT(run(durable), StopsAfter("a\n"));
  EXPECT_EQ(ok(durable + " -n 1"), "b\nc\n");
  EXPECT_THAT(ok(durable + " --json"), testing::AllOf(HasSubstr(R"("body":"d")"), HasSubstr(R"("attempt":1)")));
}

INSTANTIATE_TEST_SUITE_P(, LineEnds, testing::Bool(),
                         [](const auto& way) { return way.param ? "ThroughAChannel" : "Locally"; });

TEST(LineRule, LetsABodyWithALineEndBePrintedOnlyAlone) {
  using enum dbq::LineRule::Verdict;
  const std::vector<std::tuple<std::vector<std::string>, std::string, dbq::LineRule::Verdict>> table{
      {{}, "a", print},    {{}, "a\rb", print},  {{}, "a\nb", print_if_alone}, {{}, "a\n", print_if_alone},
      {{"a"}, "b", print}, {{""}, "a\nb", stop}, {{"a\nb"}, "c", stop},        {{"a\nb"}, "c\nd", stop}};
  for (const auto& [printed, next, verdict] : table) {
    dbq::LineRule rule;
    for (const std::string& body : printed) rule.note_printed(body);
    EXPECT_EQ(rule.judge(dbq::has_line_end(next)), verdict) << next;
  }
}

}  // namespace
}  // namespace tpmon::test
