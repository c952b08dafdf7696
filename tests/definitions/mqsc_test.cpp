// MQSC's syntax.

#include <gmock/gmock.h>

#include <sstream>

#include "base/error.hpp"
#include "definitions/mqsc/command.hpp"
#include "definitions/mqsc/script.hpp"

namespace tpmon::mqsc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> commands_of(const std::string& text) {
  std::istringstream input(text);
  std::vector<std::string> all;
  for (Script script(input); const auto statement = script.next();)
    all.push_back(statement->problem.empty() ? statement->text : statement->problem);
  return all;
}

std::string error_of(const std::string& text) {
  try {
    parse(text);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(MqscScript, ASignJoinsLinesWithNoBlank_AndCommentsMayComeBetween) {
  EXPECT_THAT(commands_of("* note\nDEF QL(A) +  \n\n* inside +\n   DESCR('x+\n   y-\n z')\nDIS Q-\nL(A)"),
              ElementsAre("DEF QL(A) DESCR('xy z')", "DIS QL(A)"));
}

TEST(MqscScript, EachLineEndAndAByteOrderMark_ReadLikeAPlainFile) {
  for (const char* text : {"A +\r\nB\r\nC\r\n\x1a", "A +\rB\rC\r",
                           "\xef\xbb\xbf* \x83\x5c\nA +\nB\n\xef\xbb\xbf"
                           "C"})
    EXPECT_THAT(commands_of(text), ElementsAre("A B", "C"));
}

TEST(MqscScript, EndStopsIt_AndACommandCutShortIsNotRun) {
  for (const std::string word : {"END", " exit ", "Quit;"})
    EXPECT_THAT(commands_of("A\n" + word + "\nB"), ElementsAre("A"));
  EXPECT_THAT(commands_of("DELETE QL(A) +\n"), ElementsAre(HasSubstr("in the middle of this command")));
}

TEST(MqscScript, WhatIsTooLongOrNotText_IsRefused) {
  std::string continued;
  for (int i = 0; i < 400; ++i) continued += std::string(100, 'x') + "+\n";
  EXPECT_THAT(commands_of(continued + "y\nNEXT"), ElementsAre(HasSubstr("longer than 32768"), "NEXT"));
  EXPECT_THROW(commands_of(std::string(40'000, 'x')), Error);
  EXPECT_THROW(commands_of(std::string("D\0E\0F\0", 6)), Error);
}

TEST(MqscCommand, OnlyQuotedValuesKeepTheirCase_AndCommasAreBlanks) {
  const Command command =
      parse("def ql ('a.b'),,descr ('It''s (so); *') boqname(aside) , maxdepth( 007 ) noshare replace ;");
  EXPECT_EQ(command.verb() + " " + command.noun() + " " + command.name, "DEFINE QLOCAL a.b");
  EXPECT_EQ(command.attributes,
            (Attributes{{"DESCR", "It's (so); *"}, {"BOQNAME", "ASIDE"}, {"MAXDEPTH", "7"}, {"SHARE", "NOSHARE"}}));
  EXPECT_EQ(command["REPLACE"], "REPLACE");
  EXPECT_EQ(parse("SET CHLAUTH(*) TYPE(BLOCKUSER) USERLIST(*MQADMIN, 'a b' c)").attributes.at("USERLIST"),
            "*MQADMIN,a b,C");
  EXPECT_EQ(parse("ALT CHL(C) SSLCIPH('') MCAUSER(' ')").attributes,
            (Attributes{{"SSLCIPH", ""}, {"MCAUSER", ""}}));
}

TEST(MqscCommand, EachSyntaxError_NamesItsCause) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"DEFI QL(A)", "DEFI is not one of"},
                                                        {"DEL QL(A)", "DEL is not one of"},
                                                        {"DEFINE QUEUE(A)", "must be followed by"},
                                                        {"DEFINE QL", "needs a value"},
                                                        {"ALTER QMGR(A)", "takes no name"},
                                                        {"DEFINE QL(A) MAXDEPT(1)", "did you mean MAXDEPTH?"},
                                                        {"DEFINE QL(A) MAXDEPTH(1) MAXDEPTH(1)", "given twice"},
                                                        {"DEFINE QL(A) REPLACE NOREPLACE", "given twice"},
                                                        {"DEFINE QL(A) MAXDEPTH(-1)", "from 0 to 999999999"},
                                                        {"DEFINE QL(A) PUT(YES)", "not one of ENABLED, DISABLED"},
                                                        {"DEFINE QL(A) CURDEPTH(1)", "can only be displayed"},
                                                        {"DEFINE CHL(A) SSLCIPH()", "write SSLCIPH(' ')"},
                                                        {"DEFINE QL(A) DESCR(two words)", "quote it"},
                                                        {"DEFINE QL(A) DESCR('open)", "not closed"},
                                                        {"DEFINE QL(A DESCR('x')", "lacks its ')'"},
                                                        {"DEFINE QL(\"a\")", "quotes with '"},
                                                        {"DEFINE QL(\u2018a\u2019)", "curly quote"},
                                                        {"DEFINE QL(A\uff09", "full-width parenthesis"},
                                                        {"# note", "* in column 1"},
                                                        {"DEFINE QL(A); DEFINE QL(B)", "line of its own"},
                                                        {"DISPLAY QL(A*B)", "at its end"},
                                                        {"DISPLAY QL(*) WHERE(CURDEPTH > 1)", "not one of EQ"}}) {
    EXPECT_THAT(error_of(text), HasSubstr(cause)) << text;
  }
}

TEST(MqscCommand, EveryDefault_IsSpeltSoThatItParsesBack) {
  for (const Kind& kind : kinds()) {
    for (const Attribute& each : kind.attributes) {
      if (each.effect == Attribute::Effect::shown) continue;
      const std::string text =
          "ALTER " + kind.noun + (kind.noun == "QMGR" ? " " : "(A) ") + spell(each, each.fallback);
      EXPECT_EQ(parse(text).attributes, (Attributes{{each.name, each.fallback}})) << text;
    }
  }
}

}  // namespace
}  // namespace tpmon::mqsc
