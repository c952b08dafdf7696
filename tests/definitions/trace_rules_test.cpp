#include "definitions/ini/trace_rules.hpp"

#include <gmock/gmock.h>

namespace tpmon::definitions {
namespace {

using testing::HasSubstr;

// The ActivityCount that applies, or -1 for no trace.
std::int64_t count_for(const std::string& text, const Traceable& who, TraceSwitches switches = {}) {
  Diagnostics diagnostics("mqat.ini");
  const auto settings = trace_settings(read_trace_rules(text, diagnostics), switches, who);
  EXPECT_EQ(diagnostics.errors(), 0);
  return settings ? settings->count : -1;
}

std::string stanza(const std::string& keys, int count) {
  return "ApplicationTrace:\nTrace=ON\n" + keys + "\nActivityCount=" + std::to_string(count) + "\n";
}

TEST(TraceRules, WithNoStanza_TheSwitchesAndTheConnectionDecide) {
  struct Row {
    bool on;
    bool connections_choose;
    std::optional<bool> asks;
    bool traced;
  };
  for (const Row& row : {Row{false, false, {}, false}, Row{true, false, {}, true}, Row{false, false, true, false},
                         Row{true, false, false, true}, Row{false, true, true, true}, Row{true, true, false, false},
                         Row{true, true, {}, true}}) {
    EXPECT_EQ(count_for("", {.name = "a", .asks = row.asks}, {row.on, row.connections_choose}),
              row.traced ? 100 : -1);
  }
}

TEST(TraceRules, OfSeveralStanzas_TheMostSpecificWinsInAnyOrder) {
  std::vector<std::string> stanzas{stanza("ApplName=*", 1), stanza("ApplName=pay*", 2),
                                   stanza("ApplName=payroll", 3), stanza("ApplClass=MCA", 4)};
  std::ranges::sort(stanzas);
  do {
    const std::string text = stanzas[0] + stanzas[1] + stanzas[2] + stanzas[3];
    EXPECT_EQ(count_for(text, {"other"}), 1);
    EXPECT_EQ(count_for(text, {"pay"}), 2);
    EXPECT_EQ(count_for(text, {"/opt/bin/payroll"}), 3);
    EXPECT_EQ(count_for(text, {"payroll", "", ApplicationClass::mca}), 4);
    EXPECT_EQ(count_for(text, {"payroll", "", ApplicationClass::internal}), -1);
  } while (std::ranges::next_permutation(stanzas).found);
}

TEST(TraceRules, AStanza_InheritsWhatItLeavesOut) {
  const std::string text = "ApplicationTrace:\nApplName=a\nTrace=\nAllActivityTrace:\nActivityCount=7\n";
  EXPECT_EQ(count_for(text, {"a"}, {true}), 7);
  EXPECT_EQ(count_for(text, {"a"}, {false}), -1);
}

TEST(TraceRules, AMistake_IsAnErrorWithItsLine) {
  for (const auto& [text, message] :
       std::map<std::string, std::string>{{"AllActivityTrace:\nTraceLevel=LOUD", "not one of LOW, MEDIUM, HIGH"},
                                          {"AllActivityTrace:\nApplName=a", "belongs under ApplicationTrace:"},
                                          {"AllActivityTrace:\nTraceMessageData=104857601", "104857600"},
                                          {"ApplicationTrace:\nApplName=a*b", "* only at its end"},
                                          {"\nAplicationTrace:", "did you mean ApplicationTrace"},
                                          {"\nTrace=ON", "must come first"}}) {
    Diagnostics diagnostics("mqat.ini");
    read_trace_rules(text, diagnostics);
    ASSERT_EQ(diagnostics.errors(), 1) << text;
    EXPECT_THAT(diagnostics.describe(diagnostics.all()[0]),
                testing::AllOf(HasSubstr("mqat.ini:2"), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tpmon::definitions
