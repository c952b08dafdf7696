#include "dbq/load/files/fields.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tpmon::dbq {
namespace {

using definitions::Condition;
using definitions::Field;

std::string quoted_value(std::string_view text) {
  return "'" + valid_utf8(printable(text.substr(0, 40))) + "'";
}

std::string describe_type(const Field& field, const definitions::Layout& layout) {
  if (field.type == Field::Type::digits) return "digits";
  const char* kind = field.type == Field::Type::packed  ? "packed"
                     : field.type == Field::Type::zoned ? "zoned"
                                                        : "decimal";
  std::string words = fmt::format("{} {} number", field.is_signed ? "a signed" : "an unsigned", kind);
  if (field.type != Field::Type::decimal) return words;
  words += fmt::format(" with decimal_mark '{}' and ", layout.decimal_mark);
  words += layout.thousands_mark ? fmt::format("thousands_mark '{}'", *layout.thousands_mark) : "no thousands_mark";
  return field.scale ? words + fmt::format(", and at most {}", counted(*field.scale, "decimal place")) : words;
}

// Its sign, and its digits without the zeros that say nothing.
std::pair<bool, std::string_view> significant_part(std::string_view number) {
  const bool is_negative = number.starts_with('-');
  number.remove_prefix(std::min(number.find_first_not_of("+-0"), number.size()));
  if (number.find('.') != std::string_view::npos) number = number.substr(0, number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.remove_suffix(1);
  return {is_negative && !number.empty(), number};
}

}  // namespace

bool FieldValue::is_one_of(const std::vector<std::string>& values) const {
  return std::ranges::any_of(values, [&](const std::string& each) {
    return is_quantity && !each.empty() ? significant_part(each) == significant_part(text) : each == text;
  });
}

std::string encoding_of_records(const RecordFormat& format) {
  const std::string usual = format.layout ? format.layout->encoding : utf8;
  return format.names_encoding() && !format.names_unicode() ? *format.encoding : usual;
}

FieldReader::FieldReader(InputBuffer& source, const RecordFormat& format,
                         const std::optional<std::pair<FixedForm, Reading>>& reading)
    : source_(source),
      layout_(*format.layout),
      encoding_(reading ? encoding_of_records(format) : utf8),
      is_ebcdic_(is_ebcdic(encoding_)) {
  if (!reading) {
    rows_.emplace(source, format, layout_.has_header_row);
    return;
  }
  fixed_.emplace(source, reading->first, reading->second);
  converter_.emplace(encoding_, utf8);
  for (std::size_t byte = 1; byte < characters_.size(); ++byte) {
    if (!converter_->convert(std::string(1, static_cast<char>(byte)), characters_[byte])) characters_[byte].clear();
  }
}

void FieldReader::prepare() {
  for (const definitions::RecordType& type : layout_.types) {
    Prepared& prepared = types_.emplace_back(Prepared{type});
    if (rows_) prepare_row(prepared);
    for (Condition& condition : prepared.type.when) {
      if (!condition.place.bytes) continue;
      for (std::string& value : condition.values) value = encoded(value, encoding_);
    }
  }
}

void FieldReader::prepare_row(Prepared& prepared) const {
  const auto find_column = [&](definitions::Place& place) {
    if (place.heading) place.column = rows_->column_of(*place.heading);
    prepared.most_cells = std::max(prepared.most_cells, place.column.value_or(0) + 1);
  };
  for (Condition& condition : prepared.type.when) find_column(condition.place);
  for (Field& field : prepared.type.fields) {
    find_column(field.place);
    if (field.place.column && !field.is_optional)
      prepared.fewest_cells = std::max(prepared.fewest_cells, *field.place.column + 1);
  }
  prepared.most_cells =
      std::max({prepared.most_cells, rows_->headings().size(), prepared.type.columns.value_or(0)});
}

// Without the blanks or the low values that pad it.
std::string_view FieldReader::at(const definitions::Place& place) const {
  if (rows_) return (*rows_)[*place.column];
  std::string_view bytes = place.bytes->of(record_.bytes);
  const char blank = is_ebcdic_ ? '\x40' : ' ';
  while (bytes.ends_with(blank) || bytes.ends_with('\0')) bytes.remove_suffix(1);
  return bytes;
}

std::size_t FieldReader::find_type(const HeaderValues& headers) const {
  const auto holds = [&](const Condition& condition) {
    if (condition.header_field.empty()) return std::ranges::count(condition.values, at(condition.place)) > 0;
    const auto found = headers.find(condition.header_field);
    return found != headers.end() && found->second.is_one_of(condition.values);
  };
  const auto found = std::ranges::find_if(
      types_, [&](const Prepared& each) { return std::ranges::all_of(each.type.when, holds); });
  if (found != types_.end()) return found - types_.begin();
  if (rows_ && rows_->size() == 1) rows_->check_width(types_.back().fewest_cells, 1);
  const std::string_view start = rows_ ? (*rows_)[0] : record_.bytes.substr(0, 8);
  const std::string shown = is_utf8(start) && printable(start) == start && !is_ebcdic_
                                ? quoted_value(start)
                                : as_hex_text(start.substr(0, 8));
  throw Advised(source_.refusal("it starts with " + shown + ", and is none of the layout's types of record"),
                Situation::unknown_record);
}

bool FieldReader::advance(const HeaderValues& headers) {
  if (!(rows_ ? rows_->advance() : fixed_->advance())) return false;
  if (types_.empty()) prepare();
  if (fixed_) record_.bytes = fixed_->record();
  record_.type = find_type(headers);
  const Prepared& prepared = types_[record_.type];
  const definitions::RecordType& type = prepared.type;
  if (rows_ && !type.fields.empty()) rows_->check_width(prepared.fewest_cells, prepared.most_cells);
  if (record_.values.size() < type.fields.size()) record_.values.resize(type.fields.size());
  for (std::size_t place = 0; place < type.fields.size(); ++place) {
    const Field& field = type.fields[place];
    FieldValue& value = record_.values[place];
    value.text.clear();
    value.number = {};
    value.is_null = value.is_quantity = false;
    if (!field.joins.empty()) {
      join(type, place, headers);
    } else if (field.type == Field::Type::text) {
      read_text(field, value.text);
    } else {
      read_figure(field, value);
    }
    if (!field.one_of.empty() && !value.is_null && !value.is_one_of(field.one_of)) {
      throw source_.refusal(fmt::format("its {} is {}, and not one of {}", field.name, quoted_value(value.text),
                                        fmt::join(field.one_of, ", ")));
    }
  }
  return true;
}

void FieldReader::read_text(const Field& field, std::string& text) {
  const std::string_view bytes = at(field.place);
  if (rows_) {
    text = bytes;
    return;
  }
  // Most fields have only characters of one byte, and a call of iconv for each field would double the cost of a
  // record.
  for (const unsigned char byte : bytes) {
    const std::string& character = characters_[byte];
    if (character.size() == 1) {
      text += character[0];
    } else if (!character.empty()) {
      text += character;
    } else {
      text.clear();
      if (converter_->convert(bytes, text) && text.find('\0') == std::string::npos) return;
      source_.refuse_text("its " + field.name, bytes);
    }
  }
}

void FieldReader::read_figure(const Field& field, FieldValue& value) const {
  const bool is_text = field.type < Field::Type::packed;
  const std::string_view bytes = rows_ ? at(field.place) : field.place.bytes->of(record_.bytes);
  const std::string from_ebcdic = is_text && is_ebcdic_ ? number_text_from_ebcdic(bytes) : "";
  const std::string_view shown = is_text && is_ebcdic_ ? from_ebcdic : bytes;
  std::string_view written = is_text ? trim(shown) : bytes;
  // Blanks after a zoned number could stand for zeros or for nothing, and the two differ by powers of ten.
  if (fixed_ && field.type == Field::Type::zoned && shown.ends_with(' ')) written = shown;
  if (const auto number = read_number(written, field, layout_)) {
    value.number = *number;
    if (field.type == Field::Type::digits) {
      value.text = written;
    } else {
      number->append_to(value.text);
      value.is_quantity = true;
    }
    return;
  }
  value.is_null = at(field.place).empty();
  if (value.is_null && field.is_optional) return;
  throw source_.refusal(value.is_null
                            ? fmt::format("its {} is blank", field.name)
                            : fmt::format("its {} is {}, which is not {}", field.name,
                                          is_text && !is_ebcdic_ ? quoted_value(bytes) : as_hex_text(bytes),
                                          describe_type(field, layout_)));
}

void FieldReader::join(const definitions::RecordType& type, std::size_t place, const HeaderValues& headers) {
  std::string& text = record_.values[place].text;
  for (const std::string& part : type.fields[place].joins) {
    if (const auto own = type.find(part)) {
      text += trim(record_.values[*own].text);
    } else if (const auto header = headers.find(part); header != headers.end()) {
      text += trim(header->second.text);
    }
    text += '-';
    if (text.size() > longest_id_bytes)
      throw source_.refusal(
          fmt::format("its {} is longer than {} bytes", type.fields[place].name, longest_id_bytes));
  }
  text.pop_back();
}

}  // namespace tpmon::dbq
