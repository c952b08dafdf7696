// COBOL's numbers, subprograms and run-time errors, with programs that cobc compiles for each test.

#include <fmt/core.h>

#include "services/runtime/cobol/picture.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

TEST(Decimal, ParsesWhatSqlWrites) {
  for (const auto& [text, plain] : std::initializer_list<std::pair<const char*, const char*>>{{"86.250", "86.25"},
                                                                                              {" -007 ", "-7"},
                                                                                              {"+.5", "0.5"},
                                                                                              {"5.", "5"},
                                                                                              {"-0.00", "0"},
                                                                                              {"1200", "1200"},
                                                                                              {"1e+3", "1000"},
                                                                                              {"1.5E-3", "0.0015"},
                                                                                              {"", "none"},
                                                                                              {" ", "none"},
                                                                                              {".", "none"},
                                                                                              {"-", "none"},
                                                                                              {"1e", "none"},
                                                                                              {"1e99999", "none"},
                                                                                              {"1 2", "none"},
                                                                                              {"1,5", "none"},
                                                                                              {"NaN", "none"},
                                                                                              {"$1", "none"}}) {
    const auto number = services::Decimal::parse(text);
    EXPECT_EQ(number ? number->text() : "none", plain) << text;
  }
}

TEST(EditedPicture, TellsAQuantityFromADateOrACode) {
  for (const auto& [symbols, point, quantity] :
       std::initializer_list<std::tuple<const char*, char, bool>>{{"9999/99/99", '.', false},
                                                                  {"Z9/99", '.', false},
                                                                  {"99B99", '.', false},
                                                                  {"99900", '.', false},
                                                                  {"99,99,99", '.', false},
                                                                  {"99.99.9999", ',', false},
                                                                  {"9,999", '.', true},
                                                                  {"9.999", ',', true},
                                                                  {"99.99", '.', true},
                                                                  {"99,99", ',', true},
                                                                  {"ZZZBZZ9", '.', true},
                                                                  {"999-", '.', true},
                                                                  {"9999", '.', true}}) {
    EXPECT_EQ(services::EditedPicture(symbols, point).shows_a_quantity(), quantity) << symbols;
  }
}

class CobolProgram : public System {
 protected:
  struct Case {
    std::string item;        // The description of ITEM.
    std::string statements;  // RAW is the group that holds ITEM.
    std::string outcome;     // What was kept, or else the end of the error.
  };

  void compile(const std::string& name, const std::string& data, const std::string& statements) {
    write(name + ".cob",
          fmt::format("IDENTIFICATION DIVISION. PROGRAM-ID. {}.\n{}\nDATA DIVISION. WORKING-STORAGE SECTION.\n"
                      "COPY EESQL.\nCOPY EEDBQ.\n{}\nLINKAGE SECTION.\nCOPY EESERVICE.\n"
                      "PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN EE-TRNINF.\n{}\nGOBACK.\n",
                      std::filesystem::path(name).filename().string(), environment, data, statements));
    ok(fmt::format("cobc -free -m {1} -I " SOURCE_DIR "/services/include/tpmon/cobol -o {0}.so {0}.cob", name,
                   flags));
  }

  void serve(const std::string& module) {
    define(
        fmt::format("groups:\n  U: {{access: user, queues: [OUT]}}\n  G: {{queues: [A], on_rollback_limit: "
                    "dead_letter, service: {{module: ./{}.so, entry: MAIN, max_attempts: 1}}}}",
                    module));
  }

  static std::string keep(const std::string& argument = "ITEM") {
    return "\nSET EESQL-EXEC TO TRUE\nCALL 'CBLEESQL' USING EESQL 'INSERT INTO kept VALUES ($1, $2)' "
           "EE-IN(1:EE-IN-LEN)\n" +
           argument;
  }
  static Case sent(const std::string& item, const std::string& value, const std::string& outcome) {
    return {item, "MOVE " + value + " TO ITEM" + keep(), outcome};
  }
  static Case holding(const std::string& item, const std::string& bytes, const std::string& outcome) {
    return {item, "MOVE " + bytes + " TO RAW" + keep(), outcome};
  }
  static std::string fetch(const std::string& value) {
    return "SET EESQL-EXEC TO TRUE\nCALL 'CBLEESQL' USING EESQL \"SELECT " + value +
           "\"\nSET EESQL-FETCH TO TRUE\nCALL 'CBLEESQL' USING EESQL ITEM\n";
  }
  // COBOL's own comparison must find it equal to the literal.
  static Case both_ways(const std::string& item, const std::string& value) {
    return {item, fetch(value) + "IF ITEM NOT = " + value + " GOBACK END-IF" + keep(), value};
  }
  static Case shown(const std::string& item, const std::string& value, const std::string& bytes) {
    return {item, fetch(value) + keep("FUNCTION CONCATENATE('<' RAW '>')"), "<" + bytes + ">"};
  }
  // The program ignores the status, and has written a row by then.
  static Case refused(const std::string& item, const std::string& value, const std::string& why) {
    return {item, keep("'committed'") + "\n" + fetch(value), "column 1 of FETCH " + why};
  }

  void check(const std::vector<Case>& cases) {
    std::string data;
    std::string statements;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      data += fmt::format("01 RAW{0}. 05 ITEM{0} {1}.\n", i, cases[i].item);
      std::string own = cases[i].statements;
      for (const std::string name : {"ITEM", "RAW"}) {
        for (std::size_t at = 0; (at = own.find(name, at)) != std::string::npos; at += name.size())
          own.insert(at + name.size(), std::to_string(i));
      }
      statements += fmt::format("IF EE-IN(1:EE-IN-LEN) = '{}'\n{}\nEND-IF\n", i, own);
    }
    compile("MAIN", data, statements);
    serve("MAIN");
    sql(fmt::format(
        "CREATE TABLE kept (n int, value text); SELECT dbq.put('A', n::text) FROM generate_series(0, {}) n",
        cases.size() - 1));
    ok("tpmon run --until-empty");
    for (std::size_t i = 0; i < cases.size(); ++i) {
      EXPECT_EQ(sql(fmt::format("SELECT value FROM kept WHERE n = {0} UNION ALL SELECT replace(error, 'in COBOL "
                                "program MAIN, the item for ', '') FROM dbq_store.dead_letter WHERE body = '{0}'",
                                i)),
                cases[i].outcome)
          << cases[i].item << "\n"
          << cases[i].statements;
    }
  }

  std::string environment;
  std::string flags;
};

TEST_F(CobolProgram, EveryUsage_KeepsItsValueBothWays) {
  std::vector<Case> cases;
  for (const std::string usage :
       {"", "SIGN LEADING", "SIGN LEADING SEPARATE", "SIGN TRAILING SEPARATE", "COMP", "COMP-3", "COMP-5"}) {
    for (const char* value : {"86.25", "-86.25", "0.00", "-9999999.99"})
      cases.push_back(both_ways("PIC S9(7)V99 " + usage, value));
  }
  for (const auto& [item, value] : std::initializer_list<std::pair<const char*, const char*>>{
           {"PIC 9(7)V99", "86.25"},
           {"PIC 99PPP", "12000"},
           {"PIC SVPPP99", "-0.00012"},
           {"PIC 99PPP COMP", "12000"},
           {"PIC VPPP99 COMP", "0.00012"},
           {"PIC 9(4) COMP-3", "9999"},
           {"PIC 9(3)V9 COMP-6", "123.4"},
           {"PIC 999 COMP-6", "123"},
           {"PIC XX COMP-X", "65535"},
           {"PIC 9(4) COMP-5", "65535"},
           {"BINARY-CHAR", "-128"},
           {"BINARY-LONG", "-2147483648"},
           {"BINARY-DOUBLE", "-9223372036854775807"},
           {"BINARY-DOUBLE UNSIGNED", "18446744073709551615"},
           {"INDEX", "-7"},
           {"COMP-1", "-86.25"},
           {"COMP-2", "86.1"},
           {"FLOAT-DECIMAL-16", "-86.1"},
           {"FLOAT-DECIMAL-34", "86.1"},
           {"PIC S9(30)V9(8) COMP-3", "-123456789012345678901234567890.12345678"}}) {
    cases.push_back(both_ways(item, value));
  }
  cases.push_back({"PIC 9(6)", fetch("75") + "ADD 1 TO ITEM" + keep(), "000076"});
  cases.push_back({"PIC 9(3)V9", fetch("1.5000") + keep(), "1.5"});
  cases.push_back({"PIC 9(18) COMP", fetch("1e15::float8") + keep(), "1000000000000000"});
  cases.push_back(sent("COMP-2", "0.1", "0.1"));
  cases.push_back(sent("COMP-2", "0", "0"));
  cases.push_back(sent("COMP-1", "-86.1", "-86.1"));
  check(cases);
}

TEST_F(CobolProgram, EditedItems_AreNumbersUnlessTheyLayOutADate) {
  check({sent("PIC -(7)9.99", "-86.25", "-86.25"), sent("PIC $$,$$9.99CR", "-1086.25", "-1086.25"),
         sent("PIC $$,$$9.99CR", "-0.001", "0.00"), sent("PIC **,**9.99DB", "-6.25", "-6.25"),
         sent("PIC **,**9.99BDB", "6.25", "6.25"), sent("PIC ZZ9.99-", "-1.5", "-1.50"),
         sent("PIC +++.++", "0.05", "0.05"), sent("PIC ZZZ.ZZ", "0", "0.00"), sent("PIC ***.**", "0", "0.00"),
         sent("PIC ZZ9V99", "1.25", "1.25"), sent("PIC ZZPP", "1200", "1200"),
         sent("PIC 9(4) BLANK WHEN ZERO", "7", "0007"), sent("PIC 99V99 BLANK WHEN ZERO", "12.34", "12.34"),
         sent("PIC 9999/99/99", "20240102", "2024/01/02"), holding("PIC -(7)9.99", "'86.5'", "86.50"),
         shown("PIC $$,$$9.99DB", "-1086.2", "$1,086.20DB"), shown("PIC -(4)9", "75", "   75"),
         shown("PIC ZZ9V99", "1.25", "  125"), shown("PIC 9999/99/99", "date '2024-01-02'", "2024-01-02")});
}

TEST_F(CobolProgram, DecimalPointIsComma_AndTheCurrencySign_AreTheProgramsOwn) {
  environment =
      "ENVIRONMENT DIVISION. CONFIGURATION SECTION. SPECIAL-NAMES. CURRENCY SIGN IS 'F' DECIMAL-POINT IS COMMA.";
  check({sent("PIC FF.FF9,99", "1086,25", "1086.25"), sent("PIC Z.ZZ9", "1086", "1086"),
         sent("PIC S999V99", "-86,25", "-86.25"), sent("PIC 99.99.9999", "02012024", "02.01.2024"),
         shown("PIC -Z.ZZ9,99", "-1086.25", "-1.086,25")});
}

TEST_F(CobolProgram, OtherDialects_KeepTheirValues) {
  flags = "-fsign=EBCDIC -fnotrunc";
  check({both_ways("PIC S999V99", "-86.25"), holding("PIC S999V99", "'0862N'", "-86.25"),
         both_ways("PIC S9(4) COMP", "32767")});
}

TEST_F(CobolProgram, LiteralsCopiesAndKeys) {
  const std::string put =
      "SET EEDBQ-MSGPUT TO TRUE MOVE 'OUT' TO EEDBQ-NAME\nCALL 'CBLEEDBQ' USING EEDBQ X'00000000' ITEM";
  const std::string unscaled =
      "$2 of EXEC is a literal whose decimal point cobc does not pass; quote it, or pass it BY VALUE";
  check({{"PIC X", keep("-75"), "-75"},
         {"PIC X", keep("'86.25'"), "86.25"},
         {"PIC X", keep("BY VALUE -86.25"), "-86.25"},
         {"PIC X", keep("86.25"), unscaled},
         {"PIC X", keep("FUNCTION NUMVAL('1.25')"), "1.25"},
         {"PIC X(9)", keep("BY CONTENT LENGTH OF ITEM"), "9"},
         {"PIC S9(5)V99 COMP-3 VALUE -86.25", keep("BY CONTENT ITEM"), "-86.25"},
         {"BINARY-DOUBLE VALUE 8625", keep("BY CONTENT ITEM"), "8625"},
         {"POINTER", keep(), "$2 of EXEC is a pointer"},
         {"PIC S9(5) COMP-3 VALUE -42", put, ""},
         {"PIC 9(5) VALUE 42", put, ""},
         {"PIC 9(5)", "MOVE 'x' TO RAW\n" + put, "the key of MSGPUT does not hold a valid number"}});
  EXPECT_EQ(sql("SELECT key FROM dbq.get('OUT', 9)"), "-42,00042");
}

TEST_F(CobolProgram, WhatIsNoNumberOrDoesNotFit_RollsBackThoughTheStatusIsIgnored) {
  const std::string large = "has too few integer digits for the value";
  const std::string fine = "has too few decimal places for the value";
  const std::string coarse = "has too little precision for the value";
  const std::string negative = "has no sign, and the value is negative";
  const std::string text = "is numeric, and the value is not a number";
  const std::string invalid = "$2 of EXEC does not hold a valid number";
  check({refused("PIC 999", "1000", large),
         refused("PIC S9(4) COMP-3", "10000", large),
         refused("PIC S9(4) COMP", "10000", large),
         refused("PIC XX COMP-X", "65536", large),
         refused("BINARY-LONG", "2147483648", large),
         refused("BINARY-DOUBLE UNSIGNED", "18446744073709551617", large),
         refused("PIC ZZ9.99", "1000", large),
         refused("PIC ---9", "-1000", large),
         refused("PIC 9(38)", "1e38", large),
         refused("PIC 99PPP COMP", "120000", large),
         refused("PIC X(5)", "12345.67", "is too short for the number"),
         refused("PIC 9V99", "1.255", fine),
         refused("PIC 9", "0.5", fine),
         refused("PIC 99PPP", "12001", coarse),
         refused("COMP-1", "1234567.89", coarse),
         refused("COMP-2", "1e400", coarse),
         refused("FLOAT-DECIMAL-16", "123456789012345678", coarse),
         refused("PIC 999", "-1", negative),
         refused("PIC ZZ9", "-1", negative),
         refused("PIC 999", "'abc'", text),
         refused("PIC 999", "''", text),
         refused("COMP-2", "'NaN'::float8", text),
         refused("PIC S999", "NULL", "cannot hold NULL"),
         refused("PIC 999 COMP-3", "NULL", "cannot hold NULL"),
         refused("PIC 999 BLANK WHEN ZERO", "NULL", "shows zero as spaces, so it cannot hold NULL"),
         refused("PIC ZZ9.99 BLANK WHEN ZERO", "NULL", "shows zero as spaces, so it cannot hold NULL"),
         refused("PIC ZZZ.ZZ", "NULL", "shows zero as spaces, so it cannot hold NULL"),
         refused("PIC 99PPP COMP-3", "12000", "is packed and has P in its picture, which GnuCOBOL stores wrongly"),
         holding("PIC 999", "SPACES", invalid),
         holding("PIC 999", "'1x3'", invalid),
         holding("PIC S999", "'12!'", invalid),
         holding("PIC S99 SIGN LEADING SEPARATE", "'012'", invalid),
         holding("PIC S999 COMP-3", "X'1A3C'", invalid),
         holding("PIC S999 COMP-3", "SPACES", invalid),
         holding("PIC 9(4) COMP-6", "X'123F'", invalid),
         holding("COMP-2", "HIGH-VALUES", invalid),
         holding("PIC ZZ9.99", "'1x3.00'", invalid),
         holding("PIC ZZ9.99", "SPACES", invalid),
         holding("PIC ZZ9V99", "'1.5'", invalid)});
}

TEST_F(CobolProgram, NullIsSpaces_AndTextThatIsCutShortOnlySaysSo) {
  check({shown("PIC XX VALUE 'ab'", "NULL", "  "),
         shown("PIC 99", "NULL", "  "),
         shown("PIC -9.9", "NULL", "    "),
         {"PIC XX", fetch("'abc'") + keep("FUNCTION CONCATENATE(EESQL-STATUS ITEM)"), "00012ab"}});
}

TEST_F(CobolProgram, Subprograms_AreFoundBesideAndInsideEachModule_AndOnTheLibraryPath) {
  ok("mkdir one two library elsewhere");
  for (const std::string name : {"one/FEE", "two/TAX", "library/RATE", "INNER"})
    compile(name, "", "DISPLAY '" + name + "'");
  compile("one/MAIN", "", "CALL 'FEE' CALL 'RATE' CALL 'INNER'");
  ok("cobc -free -b -I " SOURCE_DIR "/services/include/tpmon/cobol -o one/MAIN.so one/MAIN.cob INNER.cob");
  compile("two/LATER", "01 NAME PIC XXX VALUE 'TAX'.", "CALL NAME");
  serve("one/MAIN");
  const auto monitor = spawn("cd elsewhere; COB_LIBRARY_PATH=../library exec tpmon run --config ../tpmon.yaml");
  put("A", "go");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  ok("printf '\\n  H: {queues: [B], service: {module: ./two/LATER.so, entry: LATER}}' >>tpmon.yaml; tpmon apply");
  put("B", "go");
  ASSERT_TRUE(state_becomes("B", "depth", "0"));
  EXPECT_EQ(monitor->end(SIGTERM).out, "one/FEE\nlibrary/RATE\nINNER\ntwo/TAX\n");
}

TEST_F(CobolProgram, ARunTimeError_IsTheQueuesCause) {
  compile("MAIN", "", "CALL 'FEECALC'");
  serve("MAIN");
  put("A", "go");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "had a COBOL run-time error: module 'FEECALC' not found"));
  EXPECT_THAT(ok("eedbqls"), HasSubstr("module 'FEECALC' not found"));
}

TEST_F(CobolProgram, ARunTimeError_QuotesNoBodyInTheLog) {
  flags = "-debug";
  compile("MAIN", "01 RAW. 05 AMOUNT PIC 9(6).", "MOVE EE-IN(1:6) TO RAW ADD 1 TO AMOUNT");
  serve("MAIN");
  put("A", "secret-and-more");
  const Finished end = run("tpmon run --until-empty");
  EXPECT_THAT(end, Exits(1, "not numeric: '[...]'"));
  EXPECT_THAT(end.out + end.err, Not(HasSubstr("secret")));
}

TEST_F(CobolProgram, AHold_HasItsReason) {
  compile("MAIN", "COPY EETRN.", "SET EETRN-HOLD TO TRUE\nCALL 'CBLEETRN' USING EETRN 'it is frozen'");
  serve("MAIN");
  ok("sed -i 's/queues:/ordering: key, queues:/' tpmon.yaml; echo go | tpmon put -q A --key k");
  EXPECT_EQ(run("tpmon run --until-empty").status, 1);
  EXPECT_EQ(sql("SELECT key, cause FROM dbq.held_keys"), "k|the service held message 1: it is frozen");
}

TEST_F(CobolProgram, ARetrysReason_IsShownWhileItsMessageWaits) {
  compile(
      "MAIN", "COPY EETRN.",
      "SET EETRN-RETRY TO TRUE\nMOVE 3600000 TO EETRN-CODE\nCALL 'CBLEETRN' USING EETRN 'the rate has not come'");
  serve("MAIN");
  put("A", "go");
  start_monitor();
  EXPECT_TRUE(state_becomes("A", "last_error, rollbacks", "the rate has not come|0"));
}

}  // namespace
}  // namespace tpmon::test
