#include "definitions/forms.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/values.hpp"
#include "definitions/load.hpp"

namespace tpmon::definitions {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using namespace std::chrono_literals;

std::string report(const std::string& text, Form form = Form::text) {
  Diagnostics diagnostics("f");
  parse(text, form, diagnostics);
  std::string lines;
  for (const Diagnostic& each : diagnostics.all()) lines += diagnostics.describe(each) + "\n";
  return lines;
}

bool sound(const std::string& text, Form form = Form::text) {
  return report(text, form).find(": error: ") == std::string::npos;
}

Definitions read(const std::string& text, Form form = Form::text) {
  EXPECT_TRUE(sound(text, form)) << report(text, form);
  Diagnostics diagnostics("f");
  return parse(text, form, diagnostics);
}

const std::string minimal = "dbqgrpdef -d G -k 1 -u user\ndbqdef -q A -d G -n PG\n";

const std::string everything = read_text_file(SOURCE_DIR "/tests/definitions/everything.def");

TEST(Conversion, EverySettingSurvivesTextToYamlToText) {
  const std::string yaml = print_yaml(read(everything));
  EXPECT_EQ(print_text(read(yaml, Form::yaml)), everything) << yaml;
}

TEST(Conversion, YamlsSaferDefaultsAreSpeltOutInText) {
  const auto yaml = read("groups: {G: {partitions: 2, service: {sql: f}}}", Form::yaml);
  EXPECT_EQ(print_text(yaml),
            "set tpmon_inhibit_command=Y\nset tpmon_keep_stopped=Y\nset dbq_service=\"G=sql:f\"\n\ndbqgrpdef -d G "
            "-p G -k 1\n"
            "dbqdef -q G_1 -d G -n PG -l unlimited\ndbqdef -q G_2 -d G -n PG -l unlimited\ndbqsrvdef -v G -p G\n");
  EXPECT_EQ(print_yaml(read(print_text(yaml))), print_yaml(yaml));
}

TEST(Text, NothingSet_HasTp1eeDefaults) {
  const Definitions all = read("dbqgrpdef -d G\ndbqdef -q A -d G -n PG");
  EXPECT_EQ(all.rules.rollback_retry_count, 5);
  EXPECT_EQ(all.rules.reqbuf_retry_timer, 1);
  EXPECT_EQ(all.rules.readcheckmsg_interval_s, 180);
  EXPECT_EQ(all.rules.endcheckmsg_interval_s, 180);
  EXPECT_EQ(all.rules.endcheck_mode, EndCheck::uap);
  EXPECT_EQ(all.rules.uap_stop, StartMode::no);
  EXPECT_EQ(all.rules.read_error_uap_stop, 1);
  EXPECT_FALSE(all.rules.inhibit_use);
  EXPECT_EQ(all.groups[0].kind, 0);
  EXPECT_EQ(all.queues[0].capacity, 1000);
}

TEST(Text, EachOperandTakesItsRangeAndNoMore) {
  const std::vector<std::tuple<std::string, std::vector<std::string>, std::vector<std::string>>> table{
      {"dbq_rollback_retry_count", {"-1", "0", "10"}, {"-2", "11", "x", ""}},
      {"dbq_reqbuf_retry_timer", {"0", "100"}, {"-1", "101"}},
      {"dbq_readcheckmsg_interval", {"0", "10", "3600"}, {"1", "9", "3601"}},
      {"dbq_endcheckmsg_interval", {"0", "1", "3600"}, {"-1", "3601"}},
      {"dbq_endcheck_mode", {"NO", "UAP", "uap"}, {"ALL"}},
      {"dbq_uap_stop", {"no", "start", "restart", "all"}, {"yes"}},
      {"dbq_read_error_uap_stop", {"1", "2"}, {"0", "3"}},
      {"dbq_inhibit_use", {"Y", "N", "y"}, {"2", "Y,N"}},
  };
  for (const auto& [name, good, bad] : table) {
    for (const auto& value : good) EXPECT_EQ(report(fmt::format("set {}={}\n{}", name, value, minimal)), "");
    for (const auto& value : bad) {
      EXPECT_THAT(report(fmt::format("set {}={}\n{}", name, value, minimal)), HasSubstr("f:1: error: " + name));
    }
  }
}

TEST(Text, GroupOptions_FollowTheTableOfCombinations) {
  const std::vector<std::tuple<std::string, bool, bool, bool>> table{
      {"-p S", true, true, false},    {"-e R", true, false, false},    {"-f P", true, false, false},
      {"-o my", false, true, true},   {"-o other", false, true, true}, {"-s skip", true, true, false},
      {"-s stop", true, true, false}, {"-t", true, false, false},      {"-c", false, true, true},
  };
  const auto allowed = [](const std::string& options) {
    return sound("dbqprcdef -f P -h h:1\ndbqdef -q A -d G -n PG\ndbqgrpdef -d G " + options);
  };
  for (const auto& [option, kind_0, kind_1, user] : table) {
    EXPECT_EQ(allowed(option), kind_0) << option;
    EXPECT_EQ(allowed("-k 0 -u uap " + option), kind_0) << option;
    EXPECT_EQ(allowed("-k 1 " + option), kind_1) << option;
    EXPECT_EQ(allowed("-k 1 -u user " + option), user) << option;
  }
  EXPECT_FALSE(allowed("-u user"));
  EXPECT_FALSE(allowed("-f P -e R"));
  EXPECT_FALSE(allowed("-f P -t"));
  EXPECT_TRUE(allowed("-e R -t"));
}

TEST(Text, AsPeopleSaveIt_ReadsLikeTheCleanFile) {
  const auto with = [](const char* pattern, const char* replacement) {
    return std::regex_replace(everything, std::regex(pattern), replacement);
  };
  const std::vector<std::string> variants{
      with("\n", "\r\n"),
      with("\n", "\r"),
      with(" -d ", "\t-d\t"),
      with("\n", "  # \x95\x5c\x8e\xa6\x95\x5c\n"),  // Shift_JIS, whose last byte is a backslash's.
      with("\n", " #\xc9\xbd\xbc\xa8 \"\n"),
      with(" -n PG", " \\  # continued\r\n# a note\n   -n PG"),
      with("PAY2,PAY1", "PAY2 , PAY1"),
      with("thread_no=", "thread_no = "),
      with("=Y", "=y"),
      with("-p AUDSVG -e(.*)", "-e$1\ndbqsvgdef -p AUDSVG -d AUDITS"),
      everything.substr(0, everything.size() - 1),
  };
  for (const std::string& text : variants) EXPECT_EQ(print_text(read(text)), everything);
}

TEST(Text, Mistakes_AreNamedWithTheirLines) {
  const std::vector<std::pair<std::string, std::string>> table{
      {"set\u3000thread_no=1", "f:1: error: column 4 holds a full-width space (U+3000)"},
      {"set\x81\x40thread_no=1", "full-width space (Shift_JIS)"},
      {"set module=\u201c./a.so\u201d", "a curly quote (U+201C)"},
      {"set module=\"./a.so\u201d", "not closed, and column 19 holds a curly quote (U+201D)"},
      {"set dbq_rolback_retry_count=1",
       "error: unknown operand dbq_rolback_retry_count; did you mean dbq_rollback_retry_count?"},
      {"set rpc_timeout=1", "warning: rpc_timeout is not a DB queue operand"},
      {"set dbq_use=Y", "warning: dbq_use"},
      {"set dbq_obs_use=Y", "warning: dbq_obs_use"},
      {"dbqobsdef -x 1", "warning: dbqobsdef"},
      {"\x1b[31mdbqdef -q B", "error: the line starts with a control character"},
      {"dqbdef -q B", "error: unknown definition command dqbdef; did you mean dbqdef?"},
      {"set thread_no=1\nset thread_no=2", "f:2: error: thread_no is already set on line 1"},
      {"dbqdef -q pay -d G -n PG", "write PAY for pay"},
      {"dbqdef -q " + std::string(28, 'A') + " -d G -n PG", "1 to 27"},
      {"dbqdef -q B -d GG -n PG", "group GG is not defined"},
      {"dbqdef -q B -d G", "dbqdef needs -n"},
      {"dbqdef -q B -d G -n PG -l 0", "dbqdef -l: '0' is not a whole number from 1 to 2147483647"},
      {"dbqdef -q B -d G -n PG -z 1", "unknown option -z"},
      {"dbqdef -q A -d G -n PG", "f:3: error: queue A is already defined on line 1"},
      {"  -l 5", "end the line above with \\"},
      {"dbqgrpdef -d H -p S\ndbqsrvdef -v x -p S", "service x is not in 'set dbq_service'"},
      {"set dbq_service=\"x=e\3\"", "a control character"},
      {"set dbq_service=\"x=e\"\ndbqgrpdef -d H -p S\ndbqsrvdef -v x -p S", "entry e needs a module"},
      {"set dbq_service=\"x=sql:f\"\ndbqgrpdef -d H -p S\ndbqsrvdef -v x -p S -q A", "queue A is not in group H"},
      {"set dbq_inhibit_use=Y\ndbqgrpdef -d H", "f:2: error: dbq_inhibit_use needs -k 1 on every group"},
      {"dbqgrpdef -d H -t", "warning: -t is accepted and has no effect"},
      {"dbqgrpdef -d H -f NOWHERE", "process NOWHERE is not defined"},
      {"dbqprcdef -f P -h host", "is not host:port"},
      {"dbqprcdef -f P -h host:70000", "the port '70000'"},
      {"dbqprcdef -f P -h host:1 -b", "-b needs the address as host:port:local-host"},
      {"dbqsvgdef -p S -d NOPE", "no dbqgrpdef defines group NOPE"},
  };
  for (const auto& [text, message] : table)
    EXPECT_THAT(report(fmt::format("{}\n{}", text, minimal)), HasSubstr(message));
}

TEST(Text, DcputenvExpandsVariablesAndPutenvDoesNot) {
  const auto all = read("putenv A one\nputenv B $A\ndcputenv C ${A}x/$A\n" + minimal);
  EXPECT_EQ(all.environment.at(1).value, "$A");
  EXPECT_EQ(all.environment.at(2).value, "onex/one");
}

TEST(Text, ServicesWithNoList_TakeTheUnclaimedQueuesUpToTheirLimit) {
  const auto all = read(
      "set dbq_service=\"x=sql:f\",\"y=sql:f\",\"z=sql:f\"\ndbqgrpdef -d G -p S\n"
      "dbqdef -q A -d G -n R\ndbqdef -q B -d G -n R\ndbqdef -q C -d G -n R\ndbqdef -q D -d G -n R\n"
      "dbqsrvdef -v x -p S -n 1\ndbqsrvdef -v y -p S -q A\ndbqsrvdef -v z -p S\n");
  std::string pairs;
  for (const auto& [queue, service] : assign_queues(all)) pairs += queue->name + service->name;
  EXPECT_EQ(pairs, "AyBxCzDz");
}

TEST(Text, OneQueueOrGroupPastTheLimit_IsRefused) {
  std::string queues = "dbqgrpdef -d G -k 1 -u user\n";
  for (std::size_t i = 0; i < most_queues; ++i) queues += fmt::format("dbqdef -q Q{} -d G -n R\n", i);
  EXPECT_EQ(report(queues), "");
  EXPECT_THAT(report(queues + "dbqdef -q LAST -d G -n R"),
              HasSubstr("f:32002: error: there are more than 32000 queues"));
  std::string groups;
  for (std::size_t i = 0; i < most_groups; ++i) groups += fmt::format("dbqgrpdef -d G{}\n", i);
  EXPECT_THAT(report(groups + minimal), HasSubstr("more than 1000 groups"));
}

TEST(Yaml, Mistakes_AreAllReportedInOneRun) {
  EXPECT_THAT(
      report("threds: 4\nrules: {rollback_retry_count: 11}\ngroups:\n  G:\n    queues: [A]\n    queues: [B]\n"
             "    service: {sql: f, bach: 3}\n  H: {access: user, queues: [C], service: {sql: g}}\n",
             Form::yaml),
      AllOf(HasSubstr("f:1: error: unknown key threds; did you mean threads?"),
            HasSubstr("f:2: error: rollback_retry_count: '11'"),
            HasSubstr("f:6: error: queues is given twice in G"),
            HasSubstr("f:7: error: unknown key bach; did you mean batch?"),
            HasSubstr("f:8: error: a service cannot be used with access: user")));
}

TEST(Yaml, AnEmptyService_IsAnError) {
  EXPECT_THAT(report("groups:\n  G:\n    queues: [A]\n    services:\n      -\n", Form::yaml),
              HasSubstr("a service needs either"));
}

TEST(Yaml, AVariableOfSeveralLines_IsNotPrintedAsText) {
  const Definitions all = read("name: N\nenvironment: {KEY: \"a\\nb\"}", Form::yaml);
  EXPECT_EQ(all.environment.at(0).value, "a\nb");
  EXPECT_THROW(print_text(all), Error);
}

TEST(Yaml, AStrayComma_IsAnErrorWithItsLine) {
  EXPECT_THAT(report(",", Form::yaml), HasSubstr("f:1: error: a comma"));
  EXPECT_THAT(report("{name: N,\n threads: 2},\n", Form::yaml), HasSubstr("f:2: error: a comma"));
}

TEST(Yaml, AnyLineEnds_ReadTheSame) {
  for (const char* text : {"groups:\r\n  G:\r\n    queues: [A]\r\n", "groups:\r  G:\r    queues: [A]\r"}) {
    EXPECT_EQ(read(text, Form::yaml).queues.at(0).line, 3);
  }
}

TEST(Yaml, TabOrLookalike_IsNamed) {
  EXPECT_THAT(report("groups:\n\tG: {queues: [A]}\n", Form::yaml),
              HasSubstr("f:2: error: this line is indented with a tab"));
  EXPECT_THAT(report("groups:\n  G:\u3000{queues: [A]}\n", Form::yaml),
              HasSubstr("f:2: error: this line holds a full-width space"));
}

TEST(Yaml, AliasesThatMultiply_AreRefused) {
  std::string text = "groups:\n  G0: &g {services: [&s {sql: f, queues: [";
  for (int i = 0; i < 300; ++i) text += "A,";
  text += "]}";
  for (int i = 0; i < 300; ++i) text += ", *s";
  text += "]}\n";
  for (int i = 1; i < 900; ++i) text += fmt::format("  G{}: *g\n", i);
  EXPECT_THAT(report(text, Form::yaml), HasSubstr("aliases expand to more than"));
}

TEST(Durations, ReadWithUnitsOrAsSeconds) {
  EXPECT_EQ(parse_duration("5"), 5s);
  EXPECT_EQ(parse_duration("0.25"), 250ms);
  EXPECT_EQ(parse_duration("5 min"), 5min);
  EXPECT_EQ(parse_duration("400d"), 400 * 24h);
  for (const char* bad : {"", "s", "-1s", "5 fortnights", "nan", "1e3", "99999999999d"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
  }
}

}  // namespace
}  // namespace tpmon::definitions
