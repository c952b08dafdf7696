#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace tpmon::cli {

void print_json(const Json& json);
void print_error(const std::string& prefix, const std::string& message, const std::string& hint);
void print_warning(const std::string& message, const std::string& hint = {});
void print_bytes(std::string_view bytes);
// Throws if standard output could not take all that was printed.
void flush_output();

// A value for people to read: "-" for null, and text kept on its line.
std::string display(const Json& value);
// The same for a timestamp, to the second.
std::string display_time(const Json& value);
// The start of a body, as text or in hex.
std::string excerpt(std::string_view body);
// Quoted where it must be. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_cell(std::string_view text);

struct Column {
  std::string heading;
  std::string field;
  bool is_optional = false;  // It is left out if none of the first rows has a value.
};
// Prints rows some thousands at a time, so that their number costs no memory.
class Table {
 public:
  explicit Table(std::vector<Column> columns);

  void add(const Json& row);
  // Call it after the last row.
  void flush();

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> held_;
  std::vector<std::size_t> widths_;
  bool has_printed_ = false;
};

void print_table(const Json& rows, const std::vector<Column>& columns);
// One field to a line, leaving out nulls.
void print_fields(const Json& object);

// Prints a JSON array an element at a time, so that its length costs no memory.
class JsonArray {
 public:
  void add(const Json& element);
  void close() const;

 private:
  bool empty_ = true;
};

// Prints rows as they come, as one of those two.
class Listing {
 public:
  Listing(bool as_json, std::vector<Column> columns) : as_json_(as_json), table_(std::move(columns)) {}

  void add(const Json& row) { as_json_ ? array_.add(row) : table_.add(row); }
  void close() { as_json_ ? array_.close() : table_.flush(); }

 private:
  bool as_json_;
  Table table_;
  JsonArray array_;
};

}  // namespace tpmon::cli
