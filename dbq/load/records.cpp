#include "dbq/load/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "dbq/pg/ids.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {
namespace {

// Finds a top-level field of a JSON object. A number keeps its digits: rounding could make two ids one.
class FieldFinder : public nlohmann::json_sax<Json> {
 public:
  explicit FieldFinder(const std::string& field) : field_(field) {}

  bool null() override { return true; }
  bool boolean(bool value) override { return offer(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return offer(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return offer(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& digits) override { return offer(digits); }
  bool string(string_t& value) override { return offer(value); }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return nest(1); }
  bool end_object() override { return nest(-1); }
  bool start_array(std::size_t /*size*/) override { return nest(1); }
  bool end_array() override { return nest(-1); }
  bool key(string_t& name) override {
    wanted_ = depth_ == 1 && name == field_;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    error_at = position;
    return false;
  }

  std::optional<std::string> found;
  std::size_t error_at = 0;

 private:
  bool offer(const std::string& value) {
    if (wanted_) found = value;
    return true;
  }
  bool nest(int step) {
    depth_ += step;
    wanted_ = false;
    return true;
  }

  const std::string& field_;
  int depth_ = 0;
  bool wanted_ = false;
};

}  // namespace

RecordReader::RecordReader(const std::string& path, RecordFormat format, const StopSignals* signals)
    : input_(path, signals), format_(std::move(format)) {}

Error RecordReader::at_place(Reason reason, const std::string& problem) const {
  const char* unit = format_.framing == RecordFormat::Framing::lines ? "line" : "record";
  return {reason, fmt::format("{}, {} {}: {}", name(), unit, place_, problem)};
}

bool RecordReader::fill() {
  if (ended_) return false;
  buffer_.erase(0, std::exchange(start_, 0));
  ended_ = !input_.append_block(buffer_);
  return !ended_;
}

bool RecordReader::ready(std::chrono::milliseconds patience) {
  std::size_t searched = 0;
  const auto buffered = [&] {
    if (format_.framing == RecordFormat::Framing::fixed) return unread().size() >= format_.length;
    const std::size_t from = std::exchange(searched, unread().size());
    return unread().find(line_end_, std::max(from, unread().find_first_not_of("\r\n"))) != std::string_view::npos;
  };
  while (!ended_ && !buffered() && unread().size() <= longest_body_bytes) {
    if (!input_.ready(patience)) return false;
    fill();
  }
  return true;
}

void RecordReader::read_start_of_text() {
  // As far as the first line could reach, so that a CR within it is not taken for the way lines end.
  for (std::size_t searched = 0; unread().find('\n', searched) == std::string_view::npos;) {
    searched = unread().size();
    if (searched > longest_body_bytes + 4 || !fill()) break;
  }
  if (unread().starts_with("\xff\xfe") || unread().starts_with("\xfe\xff")) {
    throw Advised(Error(Reason::refused, name() + " is UTF-16"), Situation::utf16_input);
  }
  if (unread().find('\n') == std::string_view::npos && unread().find('\r') != std::string_view::npos)
    line_end_ = '\r';
}

std::optional<std::string_view> RecordReader::next_line() {
  if (place_ == 0) read_start_of_text();
  std::string_view line;
  while (line.empty()) {
    std::size_t searched = 0;
    std::size_t end = 0;
    // The slack is for a byte-order mark and a CR, which are not part of the message.
    while ((end = unread().find(line_end_, searched)) == std::string_view::npos &&
           unread().size() <= longest_body_bytes + 4) {
      searched = unread().size();
      if (!fill()) break;
    }
    if (unread().empty()) return std::nullopt;
    ++place_;
    line = unread().substr(0, end);
    start_ = std::min(buffer_.size(), start_ + line.size() + 1);
    // Files that were joined have a mark at each seam.
    line = without_byte_order_mark(line);
    while (line.ends_with('\r')) line.remove_suffix(1);
    // Blanks can be a record of fixed columns, but never one of JSON.
    if ((format_.key_field || format_.dedup_field) && trim(line).empty()) line = {};
  }
  return line;
}

std::optional<std::string_view> RecordReader::next_block(std::size_t length) {
  while (unread().size() < length && fill()) {
  }
  const bool whole = format_.framing == RecordFormat::Framing::whole;
  if (whole ? place_ > 0 : unread().empty()) return std::nullopt;
  ++place_;
  const std::string_view block = unread().substr(0, length);
  if (!whole && block.size() < length) {
    throw Advised(at_place(Reason::refused, fmt::format("it has {} bytes, not {}", block.size(), length)),
                  Situation::short_record);
  }
  start_ += block.size();
  return block;
}

std::optional<std::string_view> RecordReader::next_body() {
  switch (format_.framing) {
    case RecordFormat::Framing::lines: return next_line();
    case RecordFormat::Framing::fixed: return next_block(format_.length);
    default: return next_block(longest_body_bytes + 1);
  }
}

bool RecordReader::skip() {
  const auto body = next_body();
  // The rest of a line that is too long to be a message.
  for (bool cut =
           body && body->size() > longest_body_bytes && start_ == buffer_.size() && buffer_.back() != line_end_;
       cut && fill();) {
    const std::size_t end = unread().find(line_end_);
    cut = end == std::string_view::npos;
    start_ = cut ? buffer_.size() : end + 1;
  }
  return body.has_value();
}

std::string RecordReader::identifier(std::string value, const char* what) const {
  // PostgreSQL's text cannot hold such bytes, as a packed-decimal account number has.
  if (value.find('\0') != std::string::npos || !is_utf8(value)) {
    value = fmt::format("\\x{:02x}", fmt::join(std::vector<unsigned char>(value.begin(), value.end()), ""));
  }
  if (value.size() > longest_id_bytes) {
    throw at_place(Reason::too_long, fmt::format("its {} is longer than {} bytes", what, longest_id_bytes));
  }
  return value;
}

std::optional<Record> RecordReader::next() {
  const auto body = next_body();
  if (!body) return std::nullopt;
  if (body->size() > longest_body_bytes) {
    throw at_place(Reason::too_long,
                   fmt::format("it is too long: a message may have {} bytes (8 MiB)", longest_body_bytes));
  }
  const auto field = [&](const std::string& name) {
    FieldFinder finder(name);
    if (!Json::sax_parse(*body, &finder)) {
      throw at_place(Reason::refused,
                     fmt::format("it is not valid JSON at byte {}, so it has no field {}", finder.error_at, name));
    }
    if (!finder.found || finder.found->empty())
      throw at_place(Reason::refused, "it has no string or number in field " + name);
    return *finder.found;
  };

  Record record{std::string(*body), format_.key.value_or(""), format_.dedup.value_or("")};
  if (format_.key_field) record.key = field(*format_.key_field);
  if (format_.dedup_field) record.dedup = field(*format_.dedup_field);
  if (const auto& columns = format_.key_bytes) {
    if (body->size() < columns->to) {
      throw at_place(Reason::refused,
                     fmt::format("it has {} bytes, and the key ends at byte {}", body->size(), columns->to));
    }
    record.key = body->substr(columns->from - 1, columns->to - columns->from + 1);
  }
  record.key = identifier(std::move(record.key), "key");
  record.dedup = identifier(std::move(record.dedup), "dedup id");
  return record;
}

void RecordReader::rewind() {
  input_.rewind();
  buffer_.clear();
  start_ = 0;
  ended_ = false;
  place_ = 0;
}

}  // namespace tpmon::dbq
