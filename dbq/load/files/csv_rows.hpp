#pragma once

// The rows of a CSV file, through libcsv.

#include <memory>
#include <string>
#include <vector>

#include "dbq/load/files/format.hpp"
#include "dbq/load/files/input_buffer.hpp"

struct csv_parser;

namespace tpmon::dbq {

// It passes over the title rows, the rows whose cells are all empty, and the header row wherever that is repeated.
class CsvRows {
 public:
  CsvRows(InputBuffer& source, const RecordFormat& format, bool has_header_row);

  // As Cutter::advance().
  bool advance();
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  // Empty past the row's end.
  [[nodiscard]] std::string_view operator[](std::size_t column) const;
  // Throws unless the row has at least `fewest` cells, and no value after the first `most`.
  void check_width(std::size_t fewest, std::size_t most) const;

  // Without the empty ones at the end. They are known once there has been a row.
  [[nodiscard]] const std::vector<std::string>& headings() const { return headings_; }
  // Throws if there is none.
  [[nodiscard]] std::size_t column_of(const std::string& heading) const;

 private:
  bool read_row();
  void parse(std::string_view line);
  void finish();
  void take_headings();
  [[nodiscard]] bool repeats_headings() const;
  [[nodiscard]] Advised misshapen(const std::string& problem) const;

  struct Free {
    void operator()(csv_parser* parser) const;
  };

  InputBuffer& source_;
  const RecordFormat& format_;
  bool awaits_headings_;
  const bool has_header_row_;
  std::unique_ptr<csv_parser, Free> parser_;
  std::vector<std::string> headings_;
  std::string cells_;  // One after another.
  std::vector<std::size_t> ends_;
  std::size_t row_bytes_ = 0;  // Of a row that is not complete yet.
  bool has_row_ = false;
  std::int64_t line_ = 0;
  bool is_after_return_ = false;
};

}  // namespace tpmon::dbq
