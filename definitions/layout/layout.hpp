#pragma once

// A layout: what the records of a fixed-length or CSV file hold, and which of their fields are control totals.

#include <optional>
#include <string>
#include <vector>

#include "base/encoding.hpp"
#include "base/values.hpp"
#include "definitions/diagnostics.hpp"

namespace tpmon::definitions {

constexpr std::size_t most_columns = 16'384;
constexpr int most_digits = 31;

// Where a value stands. Exactly one of these is set.
struct Place {
  std::optional<ByteRange> bytes;
  std::optional<std::size_t> column;  // Counted from 0.
  std::optional<std::string> heading;
};

// What a control total must be equal to, over the records of its batch or its file.
struct Total {
  std::vector<std::string> counts;  // Names of record types, or of roles.
  std::string sums;                 // FIELD, of the data records that have it, or RECORD.FIELD.
  std::string where_field;
  std::vector<std::string> where_values;
  bool drops_overflow = false;  // As a hash total does, it keeps only the digits that its field has room for.
};

struct Field {
  enum class Type { text, digits, decimal, zoned, packed, binary };

  int line = 0;
  std::string name;
  Place place;
  std::vector<std::string> joins;  // If it has no place: the fields that it is made of.
  Type type = Type::text;
  std::optional<int> scale;
  bool is_signed = false;
  bool is_optional = false;
  bool is_little_endian = false;
  std::vector<std::string> one_of;
  std::optional<Total> total;
};

struct Condition {
  int line = 0;
  Place place;
  std::string header_field;  // If it has no place.
  std::vector<std::string> values;
};

enum class Role { file_header, batch_header, data, addenda, batch_trailer, file_trailer, filler };
inline const std::vector<std::string> role_names{"file_header",   "batch_header", "data",  "addenda",
                                                 "batch_trailer", "file_trailer", "filler"};

struct RecordType {
  int line = 0;
  std::string name;
  Role role = Role::data;
  std::vector<Condition> when;
  std::vector<Field> fields;
  std::vector<std::string> includes;   // Fields of the headers above it.
  std::optional<std::size_t> columns;  // Of a CSV row, if it has more than its fields name.

  [[nodiscard]] bool is_header() const { return role == Role::file_header || role == Role::batch_header; }
  [[nodiscard]] std::optional<std::size_t> find(std::string_view field) const;
  [[nodiscard]] bool is_counted_by(const Total& total) const;
  // The field that it adds to that total.
  [[nodiscard]] std::optional<std::size_t> summed_by(const Total& total) const;
};

struct Layout {
  bool is_csv = false;
  std::size_t record_length = 0;
  std::string encoding = utf8;
  char separator = ',';
  std::int64_t title_rows = 0;
  bool has_header_row = false;
  char decimal_mark = '.';
  std::optional<char> thousands_mark;
  bool keeps_bytes = false;  // A data record's message is the record, and not JSON.
  std::vector<RecordType> types;

  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool has_binary_fields() const;
};

// It reports what is wrong, and is usable only if that is nothing.
Layout read_layout(const std::string& text, Diagnostics& diagnostics);
void validate(const Layout& layout, Diagnostics& diagnostics);

// The text of a layout that comes with tpmon, or else of the file. Throws Error.
std::string layout_text(const std::string& name);

}  // namespace tpmon::definitions
