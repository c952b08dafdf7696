#pragma once

// A layout's records, one at a time: which type each is, and the values of its fields.

#include <map>

#include "dbq/load/files/csv_rows.hpp"
#include "dbq/load/files/fixed_records.hpp"
#include "dbq/load/files/numbers.hpp"

namespace tpmon::dbq {

struct FieldValue {
  std::string text;
  Number number;         // Zero for text.
  bool is_null = false;  // An optional number that is blank.
  bool is_quantity = false;

  // A quantity is the same with other zeros at its ends, as 1 is with 01 and 1.0.
  [[nodiscard]] bool is_one_of(const std::vector<std::string>& values) const;
};

struct TypedRecord {
  std::size_t type = 0;  // Its place in the layout.
  std::vector<FieldValue> values;
  std::string_view bytes;  // Of a fixed-length record.
};

// The fields of the headers that stand above a record.
using HeaderValues = std::map<std::string, FieldValue, std::less<>>;

// The encoding whose bytes the places of fixed-length fields count. A file that an editor has saved in a form of
// Unicode is first converted back to the layout's.
std::string encoding_of_records(const RecordFormat& format);

class FieldReader {
 public:
  // `reading` is for a fixed-length layout.
  FieldReader(InputBuffer& source, const RecordFormat& format,
              const std::optional<std::pair<FixedForm, Reading>>& reading);

  // As Cutter::advance().
  bool advance(const HeaderValues& headers);
  [[nodiscard]] const TypedRecord& record() const { return record_; }

 private:
  // A type of record, with its columns found and its conditions' values in the file's own bytes.
  struct Prepared {
    definitions::RecordType type;
    std::size_t fewest_cells = 0;
    std::size_t most_cells = 1;
  };

  void prepare();
  void prepare_row(Prepared& prepared) const;
  [[nodiscard]] std::string_view at(const definitions::Place& place) const;
  [[nodiscard]] std::size_t find_type(const HeaderValues& headers) const;
  void read_text(const definitions::Field& field, std::string& text);
  void read_figure(const definitions::Field& field, FieldValue& value) const;
  void join(const definitions::RecordType& type, std::size_t place, const HeaderValues& headers);

  InputBuffer& source_;
  const definitions::Layout& layout_;
  const std::string encoding_;
  const bool is_ebcdic_;
  std::optional<CsvRows> rows_;
  std::optional<FixedRecords> fixed_;
  std::optional<Converter> converter_;
  std::array<std::string, 256> characters_;  // In UTF-8, for each byte that is a whole character.
  std::vector<Prepared> types_;
  TypedRecord record_;
};

}  // namespace tpmon::dbq
