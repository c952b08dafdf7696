#include "dbq/load/files/records.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.hpp"
#include "dbq/load/files/fields.hpp"
#include "dbq/load/files/layout_records.hpp"

namespace tpmon::dbq {

using Framing = RecordFormat::Framing;

RecordReader::RecordReader(const std::string& path, RecordFormat format, const StopSignals* signals)
    : format_(std::move(format)), source_(path, signals) {
  if (format_.framing == Framing::fixed) {
    const std::string own = encoding_of_records(format_);
    source_.convert(format_.names_unicode() ? *format_.encoding : own, own);
    reading_.emplace(fixed_form(), Reading{});
  } else if (format_.names_encoding()) {
    source_.convert(*format_.encoding);
  }
  start_pass();
}

FixedForm RecordReader::fixed_form() const {
  using Content = FixedForm::Content;
  const auto& layout = format_.layout;
  const Content content = format_.encoding == no_encoding || (layout && layout->has_binary_fields())
                              ? Content::any_bytes
                          : format_.encoding || layout ? Content::text
                                                       : Content::unknown;
  FixedForm form(format_.length, content, is_ebcdic(encoding_of_records(format_)));
  form.may_end_short = layout && layout->has(definitions::Role::file_trailer);
  return form;
}

void RecordReader::start_pass() {
  is_ahead_ = false;
  if (format_.layout) {
    cutter_ = layout_cutter(source_, format_, reading_);
    return;
  }
  switch (format_.framing) {
    case Framing::lines: cutter_ = line_cutter(source_, format_); break;
    case Framing::json: cutter_ = json_cutter(source_); break;
    case Framing::csv: cutter_ = csv_cutter(source_, format_); break;
    case Framing::whole: cutter_ = whole_cutter(source_, format_); break;
    case Framing::fixed: cutter_ = fixed_cutter(source_, format_, reading_->first, reading_->second);
  }
}

bool RecordReader::wants_check() const {
  return input().is_file() || format_.layout || format_.dedup || (reading_ && !format_.is_unbroken);
}

std::int64_t RecordReader::check(std::int64_t skipped, const std::function<void(const Record&)>& each) {
  source_.input.make_repeatable();
  if (reading_ && !format_.is_unbroken) {
    reading_->second = find_reading(source_, reading_->first, on_block);
    rewind();
  }
  is_checking_ = true;
  skip(skipped);
  std::int64_t count = 0;
  while (const Record* record = next()) {
    if (++count > 1 && format_.dedup) {
      throw Advised(Error(Reason::usage, "one dedup id was given, and the input has more than one message"),
                    Situation::one_id_for_many);
    }
    if (each) each(*record);
  }
  is_checking_ = false;
  totals_ = std::make_shared<const Json>(cutter_->totals());
  rewind();
  return count;
}

void RecordReader::rewind() {
  source_.rewind();
  start_pass();
}

bool RecordReader::cut() {
  if (is_ahead_) return true;
  has_refused_ = true;
  is_ahead_ = cutter_->advance();
  has_refused_ = false;
  return is_ahead_;
}

bool RecordReader::advance() {
  while (!cut() && !source_.ended()) {
    source_.fill();
    if (is_checking_) on_block();
  }
  return std::exchange(is_ahead_, false);
}

bool RecordReader::ready(std::chrono::milliseconds patience) {
  while (!cut() && !source_.ended()) {
    if (!input().ready(patience)) return false;
    source_.fill();
  }
  return true;
}

std::int64_t RecordReader::skip(std::int64_t records) {
  std::int64_t passed = 0;
  while (passed < records && advance()) ++passed;
  return passed;
}

void RecordReader::make_identifier(std::string& value, const char* what) const {
  // PostgreSQL's text cannot hold such bytes, as a packed-decimal account number has.
  if (value.find('\0') != std::string::npos || !is_utf8(value)) value = as_hex_text(value);
  if (value.size() > longest_id_bytes)
    throw source_.refusal(fmt::format("its {} is longer than {} bytes", what, longest_id_bytes), Reason::too_long);
}

Record* RecordReader::next() {
  if (!advance()) return nullptr;
  has_refused_ = true;
  record_.body = cutter_->body();
  const auto field = [&](const std::string& name) {
    std::string value = cutter_->field(name);
    if (value.empty()) throw source_.refusal("it has no string or number in field " + name);
    return value;
  };
  record_.key = format_.key_field ? field(*format_.key_field) : format_.key.value_or("");
  record_.dedup = format_.dedup_field ? field(*format_.dedup_field) : format_.dedup.value_or("");
  if (format_.key_bytes) record_.key = cutter_->part(*format_.key_bytes);
  make_identifier(record_.key, "key");
  make_identifier(record_.dedup, "dedup id");
  has_refused_ = false;
  return &record_;
}

}  // namespace tpmon::dbq
