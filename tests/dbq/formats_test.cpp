// Lines, JSON, CSV and fixed-length records, in the forms that tools leave them.

#include <gmock/gmock.h>

#include "tests/support/bank_files.hpp"
#include "tests/support/reading.hpp"

namespace tpmon::test {
namespace {

using namespace std::string_literals;
using Framing = dbq::RecordFormat::Framing;

// An expected error may leave out its end.
void expect_readings(const dbq::RecordFormat& format,
                     const std::vector<std::pair<std::string, std::string>>& table) {
  for (const auto& [bytes, expected] : table) {
    const std::string outcome = outcome_of(bytes, format);
    EXPECT_EQ(expected.starts_with('!') ? outcome.substr(0, expected.size()) : outcome, expected)
        << testing::PrintToString(bytes.substr(0, 200));
  }
}

std::string repeated(const std::string& text, int times) {
  return joined(Lines(times, text), "");
}

TEST(LinesOfText, AreInTheStatedEncodingOrRefused) {
  expect_readings({}, {{"a\r\nb\r\n\x1a", "a|b|"},
                       {"a\r\n\x1a\x1a\xef\xbb\xbfx\r\n\x1a", "a|x|"},
                       {"a\n\nb\xe9\n", "!line 3: it is not UTF-8 text"},
                       {"a\0b\n"s, "!line 1: it is not UTF-8 text, as it holds a NUL"}});
  expect_readings({.encoding = "binary"}, {{"a\0\xe9\x1a\n"s, "a\0\xe9\x1a|"s}});
  expect_readings({.encoding = "UTF-16"}, {{"\xff\xfe\x0a\x01\r\0\n\0b\0"s, "Ċ|b|"},
                                           {"\xff\xfe"
                                            "a\0b"s,
                                            "!line 1: it is not UTF-16"}});
  expect_readings({.encoding = "IBM037"}, {{"\xc1\x15\xc2\x25\xc3", "A|B|C|"}});
  expect_readings({.encoding = "CP932", .key_bytes = ByteRange{3, 4}},
                  {{"\x95\x5c"
                    "42\n",
                    "42=表42|"},
                   {"\xef\xbb\xbfwxyz\n", "!starts with UTF-8's byte-order mark"},
                   {"abcd\nabc\x81\n", "!line 2: it is not CP932 text"}});
  // Some of these characters lie across two blocks of the file.
  expect_readings({.encoding = "CP932"}, {{repeated("\x95\x5c\n", 200'000), repeated("表|", 200'000)}});
}

TEST(JsonValues, AsLinesIndentedOrOneArray_KeepTheirDigits) {
  const std::string both = R"({"a":1.10,"b":"x ]\" y"}|{"a":[2]}|)";
  expect_readings({.framing = Framing::json},
                  {{"{\"a\":1.10,\"b\":\"x ]\\\" y\"}\r\n\r\n{\"a\":[2]}", both},
                   {"\xef\xbb\xbf[\n {\"a\": 1.10,\n  \"b\": \"x ]\\\" y\"},\n {\"a\": [2]}\n]\n\x1a", both},
                   {"{\n \"a\": 1.10, \"b\": \"x ]\\\" y\"\n}{\n\"a\": [2]\n}", both},
                   {"[1,\"two\",null]", "1|\"two\"|null|"},
                   {"[]", ""},
                   {"[" + repeated("{\"n\": 1},\n", 100'000) + "2]", repeated("{\"n\":1}|", 100'000) + "2|"},
                   {"[{}, {}", "!line 1: the input ends before its array does"},
                   {"[{}\n{}]", "!line 2: it is not valid JSON: a comma"},
                   {"[1]\n[2]", "!line 2: more follows the array"},
                   {"{}\n{\n\"a\": 1,\n}", "!line 2: the value that starts here is not valid JSON at line 4"},
                   {"{\"a\": \"x\n{}", "!line 1: it is not valid JSON"},
                   {"{\"a\": 1", "!line 1: it is not valid JSON"},
                   {repeated("[", 9 << 20), "!line 1: it is too long"}});
}

TEST(CsvFile, GivesAnObjectOfStringsForEachRow) {
  const std::string both = R"(007={"id":"007","to":"Quay, \"Road\""}|8={"id":"8","to":""}|)";
  expect_readings(
      {.framing = Framing::csv, .key_field = "id"},
      {{"id,to\n007,\"Quay, \"\"Road\"\"\"\n8,\n", both},
       {"\xef\xbb\xbf\r\n\"id\", to ,,\r\n,,,\r\n007 , \"Quay, \"\"Road\"\"\",,\r\n\r\n8,\"\"\x1a", both},
       {"id,to\r007,\"Quay, \"\"Road\"\"\"\r\xef\xbb\xbfid,to\r8,", both},
       {"id,to\r\n1,\"a\r\n\r\nb\"\r\n", R"(1={"id":"1","to":"a\r\n\r\nb"}|)"},
       {"id,to\r\n007,\"Quay, \"\"Road\"\"\"\r\n\x1aid,to\r\n8,\r\n\x1a\x1a", both},
       {"id,to\n", ""},
       {"id,to", "!line 1: the input ends within its header"},
       {"id,to\r\n1,\"a\r\nb\"\r\n2\r\n", "!line 4: it has 1 cell, and the header has 2"},
       {"id,to\n1,1,000\n", "!line 2: it has 3 cells, and the header has 2"},
       {"id,to\n1,\"a\n2,b\n", "!line 2: a quote in this row is never closed"},
       {"id,to\n1,5\" disk\n", "!line 2: a quote stands within a cell"},
       {"id;to\n1;a\n", "!line 1: the header is one cell, with ';' in it"},
       {"\"id\";\"to\"\n", "!line 1: another mark than the separator"},
       {"id,,to\n", "!line 1: column 2 of the header has no name"},
       {"id,id\n", "!line 1: the header has two columns named id"},
       {"ID,to\n1,a\n", "!has no column id; did you mean ID?"},
       {"id,to\n,a\n", "!line 2: it has no string or number in field id"},
       {"id\n" + repeated(",", 20'000) + "x\n", "!line 2: the row has more than 16,384 cells"},
       {"id\n\"" + repeated("a\n", 5 << 20), "!line 2: the row is longer than 8 MiB"}});
  expect_readings({.framing = Framing::csv, .separator = '\t', .title_rows = 2},
                  {{"A \"title\r\n\r\na\tb\r\n\t1,5\r\n", R"({"a":"","b":"1,5"}|)"},
                   {"a\tb\n1\t2\n", "!line 2: the input ends with no header after its 2 title rows"}});
  expect_readings({.framing = Framing::csv, .columns = {"a", "b"}}, {{"a,b\na,c\n", R"({"a":"a","b":"c"}|)"}});
}

TEST(FixedLength, ReadsTheSameHoweverItWasLeft) {
  const std::string all = "ONE 1     |TWO 222222|SIX       |";
  const Lines lines{"ONE 1     ", "TWO 222222", "SIX       "};
  for (const std::string between : {"", "\n", "\r\n", "\r", "\x15"}) {
    expect_readings({.framing = Framing::fixed, .length = 10},
                    {{joined(lines, between) + std::string(98, '\x1a'), all}});
    for (const std::string after : {"", "\n", "\r\n", "\x1a", "\r\n\x1a", "\r\n\r\n"}) {
      const std::string text = joined({lines[0], between, lines[1], between, lines[2]}, "");
      expect_readings({.framing = Framing::fixed, .length = 10},
                      {{text + after, all}, {joined({"\xef\xbb\xbf", text, between, after}, ""), all}});
    }
  }
  expect_readings(
      {.framing = Framing::fixed, .length = 10},
      {{"ONE 1\nTWO 222222\r\n\nSIX\n\x1a", all},
       // Each of these has a size that is a multiple of the length.
       {repeated("0123456789\r\n", 5), repeated("0123456789|", 5)},
       {"ONE\nTWO 2\nSIX 66666\n", "ONE       |TWO 2     |SIX 66666 |"},
       {repeated("01234567\r\n", 3), repeated("01234567\r\n|", 3)},
       {"0123456789\n012345678901234567\n", "!line 2: it has 18 bytes, not 10"},
       {"ONE 1     \nTWO 22222\nSIX       \n", "!line 2: it has 9 bytes, not 10, though line 1 has kept"},
       {"0123456789\n01234", "!line 2: it has 5 bytes, not 10, and no line end"},
       {"012345678901234", "!record 2: it has 5 bytes, not 10"}});
  expect_readings({.framing = Framing::fixed, .encoding = "UTF-8", .length = 10},
                  {{repeated("01234567\r\n", 3), repeated("01234567  |", 3)}});
  expect_readings({.framing = Framing::fixed, .length = 2, .is_unbroken = true},
                  {{"ab\ncd\n", "ab|\nc|d\n|"}, {"ab\n", "!record 2"}});
}

TEST(FixedLength, BinaryFieldsMayHoldAnyByte) {
  Lines records;
  for (int byte = 0; byte < 256; ++byte)
    records.push_back(static_cast<char>(byte) + "ACCOUNT\0"s + static_cast<char>(byte));
  std::ranges::rotate(records, records.begin() + 11);
  for (const std::optional<std::string>& encoding : {std::optional<std::string>(), std::optional("binary"s)}) {
    const dbq::RecordFormat format{.framing = Framing::fixed, .encoding = encoding, .length = 10};
    for (const char* between : {"", "\n", "\r\n"})
      expect_readings(format, {{joined(records, between), joined(records, "|")}});
    // It has lost six bytes, which leaves its size a multiple of the length.
    expect_readings(format,
                    {{joined(records, "\n").erase(1100, 6), "!record 101: no line end follows its 10 bytes"}});
  }
}

TEST(FixedLength, IsConvertedOnlyIfItIsAllText) {
  expect_readings({.framing = Framing::fixed, .encoding = "IBM037", .length = 4, .key_bytes = ByteRange{2, 3}},
                  {{"\x51\xf1\xf2\x40\xc1\xf3\xf4\xd0", "12=é12 |34=A34}|"},
                   {"\x51\xf1\xf2\x15\xc1\xf3\xf4\xd0\x15", "12=é12 |34=A34}|"},
                   {"\xc1\xc2\x12\x3c", "!record 1: it holds a control character"}});
}

}  // namespace
}  // namespace tpmon::test
