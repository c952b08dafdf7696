// Layouts: their fields, their structure and their totals.

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "tests/support/bank_files.hpp"
#include "tests/support/reading.hpp"

namespace tpmon::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

TEST(LayoutNumbers, KeepEveryDigitOrAreRefused) {
  struct Case {
    const char* field;
    std::string bytes;
    const char* value;  // Null if it is refused.
    const char* top = "";
  };
  const char* ebcdic = "encoding: IBM273";
  for (const Case& each :
       std::initializer_list<Case>{{"zoned, scale: 2", "0001250", "12.50"},
                                   {"zoned, scale: 3", "  5", "0.005"},
                                   {"zoned", "5  ", nullptr},
                                   {"zoned", "12A", nullptr},
                                   {"zoned", "   ", nullptr},
                                   {"zoned, signed: true, scale: 1", "12}", "-12.0"},
                                   {"zoned, signed: true", "12G", "127"},
                                   {"zoned, signed: true", "12q", "-121"},
                                   {"zoned, signed: true", "J21", "-121"},
                                   {"zoned, signed: true", "012-", "-12"},
                                   {"zoned, signed: true", "-1J", nullptr},
                                   {"zoned, signed: true", "00}", "0"},
                                   {"zoned, signed: true", "\xf1\xd0", "-10", ebcdic},
                                   {"zoned", "\xf1\xfa", nullptr, ebcdic},
                                   {"zoned", std::string(31, '9'), "9999999999999999999999999999999"},
                                   {"zoned", std::string(32, '9'), nullptr},
                                   {"digits", "007", "007"},
                                   {"digits", "0 7", nullptr},
                                   {"packed, signed: true, scale: 2", "\x00\x12\x0d"s, "-1.20"},
                                   {"packed", "\x20\x2f", "202"},
                                   {"packed", "\x12\x3d", nullptr},
                                   {"packed", "\x1a\x3c", nullptr},
                                   {"packed", "\x12\x34", nullptr},
                                   {"binary, scale: 2", "\x0d\x0a", "33.38"},
                                   {"binary, signed: true", "\xff\xfe", "-2"},
                                   {"binary, little_endian: true", "\x00\x20"s, "8192"},
                                   {"binary", std::string(8, '\xff'), "18446744073709551615"},
                                   {"decimal, scale: 2", " 12.5 ", "12.50"},
                                   {"decimal, scale: 2", "1.005", nullptr},
                                   {"decimal, signed: true", "-.50", "-0.50"},
                                   {"decimal", "-5", nullptr},
                                   {"decimal", "1e3", nullptr},
                                   {"decimal", "1,234.5", nullptr},
                                   {"decimal", "1,234.5", "1234.5", "thousands_mark: ','"},
                                   {"decimal", "12,34", nullptr, "thousands_mark: ','"},
                                   {"decimal", "1.234,5", "1234.5", "thousands_mark: .\ndecimal_mark: ','"}}) {
    const std::string yaml = fmt::format(
        "format: fixed\nrecord_length: {0}\n{2}\nrecords: {{r: {{fields: {{n: {{bytes: 1-{0}, type: {1}}}}}}}}}",
        each.bytes.size(), each.field, each.top);
    EXPECT_THAT(
        outcome_of(each.bytes, with_layout(yaml)),
        StartsWith(each.value == nullptr ? "!record 1: its n is " : fmt::format(R"({{"n":"{}"}}|)", each.value)))
        << each.field << " " << testing::PrintToString(each.bytes);
  }
}

dbq::RecordFormat shipped(const std::string& name) {
  return with_layout(definitions::layout_text(name));
}

Lines trimmed(Lines lines) {
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

TEST(Zengin, ReadsTheSameInEachFormThatItIsSentIn) {
  const Lines lines = zengin_file({1000, 234});
  const std::string clean = records_of(joined(lines, ""), shipped("zengin"));
  EXPECT_THAT(clean, HasSubstr(R"("account":"0005-001-1-0000002","name":"ｱｲ","amount":"234")"));
  EXPECT_THAT(clean, HasSubstr(R"("payer_code":"0000000042","payer_name":"PAYER","date":"0301")"));
  EXPECT_EQ(std::ranges::count(clean, '|'), 2);
  const std::string lean = joined(trimmed(lines), "\n");
  for (const std::string& form :
       {joined(lines, "\r\n") + "\x1a", joined(lines, "\r"), lean, lean.substr(0, lean.size() - 1)})
    EXPECT_EQ(outcome_of(form, shipped("zengin")), clean);
  std::string text;
  ASSERT_TRUE(Converter("CP932", utf8).convert(joined(lines, "\r\n"), text));
  for (const char* encoding : {"UTF-8", "UTF-16", "IBM930"}) {
    dbq::RecordFormat format = shipped("zengin");
    format.encoding = encoding;
    EXPECT_EQ(outcome_of(encoded(text, encoding), format), clean) << encoding;
  }
  EXPECT_EQ(outcome_of(text, shipped("zengin")), "!line 2: it has 124 bytes, not 120");
}

TEST(Zengin, AFileThatIsWrongOrIncomplete_IsRefused) {
  const Lines good = zengin_file({1000, 234});
  const auto outcome = [&](std::initializer_list<int> places) {
    Lines lines;
    for (const int place : places) lines.push_back(place < 0 ? zengin_transfer(1, 1001) : good.at(place));
    return outcome_of(joined(lines, "\n"), shipped("zengin"));
  };
  EXPECT_EQ(outcome({0, -1, 2, 3, 4}),
            "!record 4: trailer.total is 1234, but the sum of amount in the batch is 1235");
  EXPECT_EQ(outcome({0, 1, 2, 3, 0, 1, 3, 4}), "!record 7: trailer.count is 2, but the count in the batch is 1");
  EXPECT_THAT(outcome({0, 1, 2}),
              StartsWith("!record 3: the input ends here and the batch from record 1 has no trailer"));
  EXPECT_THAT(outcome({0, 1, 2, 3}), HasSubstr("the file from record 1 has no end record"));
  EXPECT_THAT(outcome({0, 1, 0, 2, 3, 4}), HasSubstr("has no trailer record before this header"));
  EXPECT_EQ(outcome({0, 1, 2, 3, 4, 1}), "!record 6: this transfer has no header record before it");
  EXPECT_THAT(outcome({}), HasSubstr("is empty"));
  EXPECT_EQ(std::ranges::count(outcome({0, 1, 2, 3, 0, 2, 1, 3, 4, 0, 1, 2, 3, 4}), '|'), 6);
  EXPECT_THAT(outcome_of(joined(good, "").replace(1, 2, "91"), shipped("zengin")),
              HasSubstr("its type_code is '91'"));
}

TEST(Nacha, JoinsAddendaAndChecksDebitsAndCreditsApart) {
  dbq::RecordFormat format = shipped("nacha");
  format.key_field = "account";
  const std::string file = joined(nacha_file(), "\r\n");
  const std::vector<std::string> records = split(records_of(file, format), '|');
  EXPECT_THAT(records.at(0), StartsWith(R"(99000001-ACCOUNT-1={"transaction_code":"22")"));
  EXPECT_THAT(records.at(0), testing::AllOf(HasSubstr(R"("amount":"12.34")"),
                                            HasSubstr(R"("addenda":[{"type":"05","information":"FOR MARCH"}]})")));
  EXPECT_THAT(records.at(1),
              testing::EndsWith(R"("effective_date":"270302","batch_number":"0000001","addenda":[]})"));
  EXPECT_EQ(records_of(joined(trimmed(nacha_file()), "\n"), format), records_of(file, format));
  const auto changed = [&](const char* from, const char* to) {
    return outcome_of(std::string(file).replace(file.find(from), std::strlen(to), to), format);
  };
  EXPECT_THAT(changed("627", "622"),
              HasSubstr("batch_control.total_debit is 5.00, but the sum of amount in the batch is 0.00"));
  EXPECT_THAT(changed("62799", "62798"), HasSubstr("batch_control.entry_hash is 198000002, but"));
  EXPECT_THAT(changed("627", "625"), HasSubstr("its transaction_code is '25'"));
  EXPECT_THAT(changed("9000001000001", "9000002"),
              HasSubstr("file_control.batch_count is 2, but the count in the file is 1"));
  EXPECT_THAT(changed("622", "705"), HasSubstr("this addenda follows no data record"));
}

TEST(OwnLayout, InEbcdicWithPackedTotalsInItsHeader_MayKeepItsBytes) {
  dbq::RecordFormat format = with_layout(R"(
format: fixed
record_length: 4
encoding: IBM037
body: bytes
records:
  head: {role: file_header, when: {bytes: 1, is: H}, fields: {hash: {bytes: 3-4, type: packed, sums: n, drops_overflow: true}}}
  item: {fields: {to: {bytes: 1-2}, n: {bytes: 3-4, type: binary}}})");
  format.key_field = "to";
  EXPECT_EQ(outcome_of("\xc8\x40\x39\x1c\xc1\x00\x0d\x0a\xc2\xc3\x25\x15"s, format),
            "!record 1: head.hash is 391, but the sum of n in the file is 831");
  EXPECT_EQ(outcome_of("\xc8\x40\x83\x1c\xc1\x00\x0d\x0a\xc2\xc3\x25\x15"s, format),
            "A=\xc1\x00\x0d\x0a|BC=\xc2\xc3\x25\x15|"s);
}

TEST(OwnLayout, ForCsv_NamesItsColumnsAndChecksItsTotalRow) {
  const dbq::RecordFormat format = with_layout(R"(
format: csv
separator: ";"
header_row: true
decimal_mark: ","
records:
  sum: {role: file_trailer, when: {column: 1, is: Total}, fields: {amount: {type: decimal, sums: amount}}}
  row: {fields: {to: {column: Payee}, amount: {type: decimal, scale: 2}, fee: {type: decimal, optional: true}}})");
  EXPECT_EQ(outcome_of("Payee;fee;amount\nA;;0,1\nB;1;0,20\nTotal;;0,3\n", format),
            R"({"to":"A","amount":"0.10","fee":null}|{"to":"B","amount":"0.20","fee":"1"}|)");
  EXPECT_EQ(outcome_of("Payee;fee;amount\nA;;0,1\nTotal;;1\n", format),
            "!line 3: sum.amount is 1, but the sum of amount in the file is 0.10");
  EXPECT_THAT(outcome_of("Payee;fee;amount\nA;;0.1\n", format),
              HasSubstr("its amount is '0.1', which is not an unsigned decimal"));
  EXPECT_THAT(outcome_of("Payee;fee;amount\nA;B;1;2\n", format), HasSubstr("it has 4 cells"));
}

TEST(OwnLayout, ComparesANumberByItsValue) {
  const dbq::RecordFormat format = with_layout(R"(
format: csv
decimal_mark: ","
thousands_mark: "."
separator: ";"
records:
  sum: {role: file_trailer, when: {column: 1, is: T}, fields: {all: {column: 2, type: decimal, sums: amount, where: {code: [01]}}}}
  row: {fields: {code: {column: 1, type: zoned, one_of: [001, 10.0]}, amount: {column: 2, type: decimal}}})");
  EXPECT_EQ(outcome_of("01;5\n10;6\nT;5\n", format), R"({"code":"1","amount":"5"}|{"code":"10","amount":"6"}|)");
  EXPECT_THAT(outcome_of("01;5\nT;0\n", format), HasSubstr("sum.all is 0, but"));
  EXPECT_THAT(outcome_of("100;5\n", format), HasSubstr("its code is '100'"));
  EXPECT_THAT(outcome_of("1;0.125\n", format), HasSubstr("its amount is '0.125', which is not"));
}

TEST(LayoutFile, WithAMistake_IsRefusedWithItsLine) {
  for (const auto& [records, problem] : std::initializer_list<std::pair<const char*, const char*>>{
           {"r: {fields: {a: {bytes: 1-9}}}", "layout:4: error: its bytes end after the record's 8"},
           {"r: {fields: {a: {byte: 1}}}", "did you mean bytes?"},
           {"r: {fields: {a: {column: 1}}}", "it needs 'bytes'"},
           {"r: {fields: {a: {bytes: 1, scale: 2}}}", "scale and signed need a type"},
           {"r: {fields: {a: {bytes: 1}}, include: b}", "no header has a field b"},
           {"r: {fields: {a: {joins: [b]}, b: {bytes: 1}}}", "neither an earlier field"},
           {"r: {fields: {a: {bytes: 1, type: zoned, counts: r}}}", "belongs in a header or a trailer"},
           {"r: {fields: {a: {bytes: 1}}}, t: {role: filler}", "must come last"},
           {"r: {when: {bytes: 1, is: AB}, fields: {a: {bytes: 1}}}", "longer than its bytes"},
           {"t: {role: file_trailer, when: {bytes: 1, is: T}, fields: {s: {bytes: 2, type: zoned, sums: x}}}, r: "
            "{fields: {a: {bytes: 1}}}",
            "no data record has a field x"},
           {"t: {role: file_trailer, when: {bytes: 1, is: T}, fields: {s: {bytes: 2, type: zoned, sums: a}}}, r: "
            "{fields: {a: {bytes: 1}}}",
            "a is text"},
           {"t: {role: filler}", "no data record"}}) {
    const std::string yaml = fmt::format("format: fixed\nrecord_length: 8\nrecords:\n  {{{}}}\n", records);
    EXPECT_THAT([&] { with_layout(yaml); }, testing::ThrowsMessage<Error>(HasSubstr(problem))) << records;
  }
}

}  // namespace
}  // namespace tpmon::test
