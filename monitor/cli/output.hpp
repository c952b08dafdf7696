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

struct Column {
  std::string heading;
  std::string field;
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

}  // namespace tpmon::cli
