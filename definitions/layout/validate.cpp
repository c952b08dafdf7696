// The checks of a layout that need more than one of its values.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "definitions/layout/layout.hpp"

namespace tpmon::definitions {
namespace {

class LayoutValidator {
 public:
  LayoutValidator(const Layout& layout, Diagnostics& diagnostics) : layout_(layout), diagnostics_(diagnostics) {}

  void run() {
    check_form();
    if (diagnostics_.errors() > 0) return;
    for (const RecordType& type : layout_.types) {
      for (const Field& field : type.fields) {
        if (type.is_header()) header_fields_.insert(field.name);
      }
    }
    for (const RecordType& type : layout_.types) check(type);
  }

 private:
  using Type = Field::Type;

  template <class... Args>
  void require(bool holds, int line, fmt::format_string<Args...> otherwise, Args&&... args) {
    if (!holds) diagnostics_.error(line, fmt::format(otherwise, std::forward<Args>(args)...));
  }

  void check_form() {
    require(layout_.has(Role::data), 0, "the layout has no data record under 'records'");
    require(layout_.thousands_mark != layout_.decimal_mark, 0, "thousands_mark is the same as decimal_mark");
    if (layout_.is_csv) {
      require(layout_.record_length == 0 && !layout_.keeps_bytes, 0,
              "record_length and 'body: bytes' need 'format: fixed'");
      return;
    }
    require(layout_.record_length > 0, 0, "'format: fixed' needs a record_length");
    require(layout_.separator == ',' && layout_.title_rows == 0 && !layout_.has_header_row, 0,
            "separator, title_rows and header_row need 'format: csv'");
    require(encoded("0", layout_.encoding).size() == 1, 0, "fixed-length records cannot be in {}",
            layout_.encoding);
  }

  void check(const RecordType& type) {
    require(!type.when.empty() || &type == &layout_.types.back(), type.line,
            "record {} has no 'when', so it takes every record and must come last", type.name);
    require(type.includes.empty() || type.role == Role::data, type.line, "only a data record has 'include'");
    require(!type.columns || layout_.is_csv, type.line, "'columns' needs 'format: csv'");
    require(!type.fields.empty() || type.role != Role::data || layout_.keeps_bytes, type.line,
            "record {} has no fields", type.name);
    std::set<std::string> names;
    if (type.role == Role::data && layout_.has(Role::addenda)) names.insert("addenda");
    const auto add_name = [&](const std::string& name, int line) {
      require(names.insert(name).second, line, "the message of record {} would have {} twice", type.name, name);
    };
    for (const std::string& name : type.includes) {
      require(header_fields_.contains(name), type.line, "include: no header has a field {}", name);
      add_name(name, type.line);
    }
    for (const Condition& condition : type.when) check(condition);
    for (const Field& field : type.fields) {
      for (const std::string& part : field.joins) {
        require(type.find(part) ? names.contains(part) : header_fields_.contains(part), field.line,
                "joins: {} is neither an earlier field of {} nor a header's", part, type.name);
        require(!type.find(part) || type.fields[*type.find(part)].joins.empty(), field.line,
                "joins: {} is itself joined", part);
      }
      add_name(field.name, field.line);
      check(field, type);
    }
  }

  void check(const Place& place, bool is_wanted, int line) {
    const auto given = std::ranges::count(std::array{place.bytes.has_value(), place.column || place.heading}, true);
    if (!is_wanted) return require(given == 0, line, "it has 'bytes' or 'column' beside 'joins' or 'header'");
    require(given == 1 && place.bytes.has_value() != layout_.is_csv, line,
            "it needs {}, and only that, for its place", layout_.is_csv ? "'column'" : "'bytes'");
    require(layout_.is_csv || !place.bytes || place.bytes->to <= layout_.record_length, line,
            "its bytes end after the record's {}", layout_.record_length);
    require(!place.heading || layout_.has_header_row || !layout_.is_csv, line,
            "a column's name needs 'header_row: true'");
  }

  void check(const Condition& condition) {
    const bool is_placed = condition.header_field.empty();
    check(condition.place, is_placed, condition.line);
    require(is_placed || header_fields_.contains(condition.header_field), condition.line,
            "when: no header has a field {}", condition.header_field);
    require(!condition.values.empty(), condition.line, "when: it needs 'is' with a value");
    for (const std::string& value : condition.place.bytes ? condition.values : std::vector<std::string>()) try {
        require(encoded(value, layout_.encoding).size() <= condition.place.bytes->size(), condition.line,
                "when: '{}' is longer than its bytes", value);
      } catch (const Error& error) {
        diagnostics_.error(condition.line, error.what());
      }
  }

  void check(const Field& field, const RecordType& type) {
    const int line = field.line;
    check(field.place, field.joins.empty(), line);
    require(field.joins.empty() || (field.type == Type::text && !type.is_header()), line,
            "a joined field is text, and not in a header");
    require(field.type >= Type::decimal || (!field.scale && !field.is_signed), line,
            "scale and signed need a type of decimal, zoned, packed or binary");
    require(field.type == Type::binary || !field.is_little_endian, line, "little_endian needs 'type: binary'");
    require(field.type < Type::packed || !layout_.is_csv, line, "a CSV file has no packed or binary fields");
    const std::size_t size = field.place.bytes ? field.place.bytes->size() : 0;
    require(field.type != Type::packed || size <= 16, line, "a packed field has at most 16 bytes");
    require(field.type != Type::binary || size <= 8, line, "a binary field has at most 8 bytes");
    if (!field.total) return;
    require(type.role != Role::data && type.role != Role::addenda && type.role != Role::filler, line,
            "a total belongs in a header or a trailer, and record {} has no such role", type.name);
    require(field.type != Type::text && !field.is_optional, line,
            "a total needs a type of number, and is not optional");
    check(*field.total, field);
  }

  void check(const Total& total, const Field& field) {
    const int line = field.line;
    require(total.counts.empty() != total.sums.empty(), line, "a total has either 'counts' or 'sums'");
    require(
        !total.drops_overflow || (field.place.bytes && field.type != Type::decimal && field.type != Type::binary),
        line, "drops_overflow needs bytes of digits, zoned or packed");
    for (const std::string& name : total.counts) {
      require(
          std::ranges::any_of(layout_.types, [&](const RecordType& each) { return each.is_counted_by({{name}}); }),
          line, "counts: no record has the name or the role {}", name);
    }
    bool is_summed = false;
    for (const RecordType& each : layout_.types) {
      const auto summed = each.summed_by(total);
      if (!summed && !each.is_counted_by(total)) continue;
      is_summed = is_summed || summed;
      require(!summed || each.fields[*summed].type != Type::text, line,
              "sums: {} is text in record {}; give it a type of number", total.sums, each.name);
      require(total.where_field.empty() || each.find(total.where_field), line, "where: record {} has no field {}",
              each.name, total.where_field);
    }
    require(total.sums.empty() || is_summed, line, "sums: no data record has a field {}", total.sums);
  }

  const Layout& layout_;
  Diagnostics& diagnostics_;
  std::set<std::string> header_fields_;
};

}  // namespace

void validate(const Layout& layout, Diagnostics& diagnostics) {
  LayoutValidator(layout, diagnostics).run();
}

}  // namespace tpmon::definitions
