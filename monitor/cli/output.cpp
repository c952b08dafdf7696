#include "monitor/cli/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/standard_error.hpp"
#include "base/text.hpp"

namespace tpmon::cli {

void print_json(const Json& json) {
  print_bytes(to_text(json, 2) + "\n");
}

void print_error(const std::string& prefix, const std::string& message, const std::string& hint) {
  if (log_is_json()) return write_log(event::failed, hint.empty() ? message : message + ". " + hint);
  std::istringstream lines(message + "\n" + hint);
  std::string start = prefix + ": ";
  for (std::string line; std::getline(lines, line); start = "  ")
    print_stderr(fmt::format("{}{}\n", start, printable(line)));
}

void print_warning(const std::string& message, const std::string& hint) {
  print_error("tpmon: warning", message, hint);
}

void print_bytes(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) fail_system("cannot write the output");
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_system("cannot write the output");
}

std::string display(const Json& value) {
  if (value.is_null()) return "-";
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

void print_table(const Json& rows, const std::vector<Column>& columns) {
  std::vector<std::vector<std::string>> lines(1);
  for (const Column& column : columns) lines[0].push_back(column.heading);
  for (const Json& row : rows) {
    auto& cells = lines.emplace_back();
    for (const Column& column : columns) {
      std::string cell = display(row.at(column.field));
      const bool time = (column.field == "at" || column.field.ends_with("_at")) && cell.size() > 19;
      cells.push_back(time ? cell.substr(0, 10) + " " + cell.substr(11, 8) : cell);
    }
  }
  std::vector<std::size_t> widths(columns.size());
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i + 1 < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size() + 2);
  }
  for (const auto& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) line += fmt::format("{:<{}}", cells[i], widths[i]);
    print_bytes(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  }
}

void print_fields(const Json& object) {
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null() && value != Json::object()) print_bytes(fmt::format("{:<16}{}\n", name, display(value)));
  }
}

void JsonArray::add(const Json& element) {
  print_bytes((std::exchange(empty_, false) ? "[\n" : ",\n") + to_text(element));
}

void JsonArray::close() const {
  print_bytes(empty_ ? "[]\n" : "\n]\n");
}

}  // namespace tpmon::cli
