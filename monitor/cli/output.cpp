#include "monitor/cli/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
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
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) fail_system("cannot write the output");
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_system("cannot write the output");
}

std::string display(const Json& value) {
  if (value.is_null()) return "-";
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

std::string display_time(const Json& value) {
  const std::string text = display(value);
  return text.size() > 19 ? text.substr(0, 10) + " " + text.substr(11, 8) : text;
}

std::string excerpt(std::string_view body) {
  constexpr std::size_t longest = 200;
  const std::string_view start = body.substr(0, longest);
  return (is_utf8(body) ? valid_utf8(std::string(start)) : as_hex_text(start)) +
         (start.size() < body.size() ? "..." : "");
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), held_(1), widths_(columns_.size()) {
  for (const Column& column : columns_) held_[0].push_back(column.heading);
}

void Table::add(const Json& row) {
  constexpr std::size_t most_held = 10'000;
  auto& cells = held_.emplace_back();
  for (const Column& column : columns_) {
    const bool is_time = column.field == "at" || column.field.ends_with("_at");
    cells.push_back(is_time ? display_time(row.at(column.field)) : display(row.at(column.field)));
  }
  if (held_.size() == most_held) flush();
}

void Table::flush() {
  for (std::size_t i = columns_.size(); !has_printed_ && i-- > 0;) {
    const auto is_empty = [&](const auto& cells) { return cells[i] == "-"; };
    if (!columns_[i].is_optional || !std::all_of(held_.begin() + 1, held_.end(), is_empty)) continue;
    const auto place = static_cast<std::ptrdiff_t>(i);
    columns_.erase(columns_.begin() + place);
    for (auto& cells : held_) cells.erase(cells.begin() + place);
  }
  has_printed_ = true;
  for (const auto& cells : held_) {
    for (std::size_t i = 0; i + 1 < cells.size(); ++i) widths_[i] = std::max(widths_[i], cells[i].size() + 2);
  }
  for (const auto& cells : held_) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) line += fmt::format("{:<{}}", cells[i], widths_[i]);
    print_bytes(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  }
  held_.clear();
}

void print_table(const Json& rows, const std::vector<Column>& columns) {
  Table table(columns);
  for (const Json& row : rows) table.add(row);
  table.flush();
}

std::string csv_cell(std::string_view text) {
  const bool is_number =
      text.find_first_not_of("0123456789.", 1) == std::string_view::npos && text.size() > 1 && text[0] == '-';
  const bool is_formula =
      !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos && !is_number;
  std::string cell = (is_formula ? "'" : "") + std::string(text);
  if (cell.find_first_of(",;\t\"\r\n") == std::string::npos && trim(cell).size() == cell.size()) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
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
