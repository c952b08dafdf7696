// The files that tpmon put reads, and their layouts.

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "target.hpp"
#include "tests/support/bank_files.hpp"
#include "tests/support/reading.hpp"

namespace tpmon::fuzz {
namespace {

using Framing = dbq::RecordFormat::Framing;

std::optional<std::string> read_as(const std::string& input, const dbq::RecordFormat& format) {
  return accepted([&] { return test::records_of(input, format); });
}

// Only while no '|' of the input's own hides where a record ends.
bool gives_json(const std::string& input, const dbq::RecordFormat& format) {
  const auto records = read_as(input, format);
  if (!records || input.find('|') != std::string::npos) return records.has_value();
  for (const std::string& body : split(*records, '|'))
    require(body.empty() || Json::accept(body), "each record is JSON: " + body);
  return true;
}

bool check_json(const std::string& input) {
  const Json whole = Json::parse(input, nullptr, false);
  const bool is_read = gives_json(input, {.framing = Framing::json});
  require(is_read || whole.is_discarded() || input.find('\0') != std::string::npos, "one sound value is read");
  return is_read;
}

bool check_csv(const std::string& input) {
  gives_json(input, {.framing = Framing::csv, .encoding = "CP932", .separator = '\t', .title_rows = 1});
  return gives_json(input, {.framing = Framing::csv});
}

bool check_fixed(const std::string& input) {
  constexpr std::size_t length = 8;
  const auto records = read_as(input, {.framing = Framing::fixed, .length = length});
  if (!records) return false;
  require(records->size() % (length + 1) == 0, "each record has its length");
  const auto letters = [](std::string text) {
    std::erase_if(text, [](unsigned char byte) { return std::isalnum(byte) == 0; });
    return text;
  };
  require_same(letters(input), letters(*records), "no letter or digit is lost");
  return true;
}

const dbq::RecordFormat& nacha_format() {
  static const dbq::RecordFormat format = test::with_layout(definitions::layout_text("nacha"));
  return format;
}

bool check_bank_file(const std::string& input) {
  static const dbq::RecordFormat zengin = test::with_layout(definitions::layout_text("zengin"));
  const bool is_nacha = gives_json(input, nacha_format());
  return gives_json(input, zengin) || is_nacha;
}

const std::string packed_layout = R"(format: fixed
record_length: 8
encoding: IBM037
records:
  head: {role: batch_header, when: {bytes: 1, is: H}, fields: {day: {bytes: 2-3, type: digits}}}
  tail: {role: batch_trailer, when: {bytes: 1, is: T}, fields: {sum: {bytes: 2-4, type: packed, scale: 1, sums: n, drops_overflow: true}}}
  item: {include: day, fields: {n: {bytes: 2-3, type: binary, signed: true, scale: 1}, id: {joins: [day, n]}}}
)";
const std::string csv_layout = R"(format: csv
header_row: true
thousands_mark: ","
records:
  sum: {role: file_trailer, when: {column: 1, is: Total}, fields: {n: {type: decimal, sums: n, where: {to: [A]}}}}
  row: {columns: 3, fields: {to: {column: 1}, n: {type: decimal, scale: 2, optional: true}}}
)";

bool check_layout(const std::string& input) {
  // read_text_file() lets none through.
  if (input.find('\0') != std::string::npos) return false;
  const auto format = accepted([&] { return test::with_layout(input); });
  if (!format) return false;
  using namespace std::string_literals;
  for (const std::string& file :
       {"\xc8\xf0\xf1@@@@@\xc1\x00\x05@@@@@\xe3\x00\x00\x5c@@@@"s, "to,n\nA,\"1,000.5\"\nB,\nTotal,1000.50\n"s,
        test::joined(test::zengin_file({5}), "\n")})
    read_as(file, *format);
  return true;
}

}  // namespace

std::vector<Target> file_targets() {
  return {
      {"json",
       check_json,
       {"{\"a\": 1.10, \"b\": \"x ]\\\" y\"}\n{\n \"a\": [2]\n}\n", "[1, \"two\", {\"n\": null},\r\n []]"}},
      {"csv", check_csv, {"id,to\r\n1,\"a\r\n\"\"b\"\", c\"\r\n,\r\n2, é \r\n", "title\na\n1\n"}},
      {"fixed",
       check_fixed,
       {"ONE 1   TWO 2222SIX     ", "ONE 1   \r\nTWO 2222\r\nSIX     \r\n\x1a", "ONE\nTWO 2222\nSIX\n"}},
      {"bank_file",
       check_bank_file,
       {test::joined(test::nacha_file(), "\n"), test::joined(test::zengin_file({1000, 234}), "")}},
      {"layout", check_layout, {packed_layout, csv_layout, definitions::layout_text("zengin")}},
  };
}

}  // namespace tpmon::fuzz
