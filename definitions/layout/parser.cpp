// From a layout's YAML to its model.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "definitions/layout/layout.hpp"
#include "definitions/yaml/walker.hpp"

namespace tpmon::definitions {
namespace {

constexpr std::size_t longest_layout_record = 1 << 20;
constexpr std::size_t most_record_types = 100;
constexpr std::size_t most_layout_items = 10'000;

class LayoutParser : YamlWalker {
 public:
  explicit LayoutParser(Diagnostics& diagnostics) : YamlWalker(diagnostics) {}

  Layout read(const YAML::Node& root) {
    Layout layout;
    bool has_format = false;
    read_keys(
        {"the layout", 1, root},
        {{"format",
          [&](const Entry& entry) {
            has_format = true;
            layout.is_csv = choice(entry, {"fixed", "csv"}) == 1;
          }},
         {"record_length", [&](const Entry& entry) { layout.record_length = count(entry, longest_layout_record); }},
         {"encoding", [&](const Entry& entry) { layout.encoding = parse_encoding(scalar(entry)); }},
         {"separator", [&](const Entry& entry) { layout.separator = parse_separator(scalar(entry)); }},
         {"title_rows", [&](const Entry& entry) { layout.title_rows = parse_integer(scalar(entry), 0, 1000); }},
         {"header_row", flag(layout.has_header_row)},
         {"decimal_mark",
          [&](const Entry& entry) {
            layout.decimal_mark = mark(entry, {".", ","});
          }},
         {"thousands_mark",
          [&](const Entry& entry) {
            layout.thousands_mark = mark(entry, {".", ",", "'", " "});
          }},
         {"body",
          [&](const Entry& entry) {
            layout.keeps_bytes = choice(entry, {"json", "bytes"}) == 1;
          }},
         {"records", [&](const Entry& entry) {
            for (const Entry& each : entries(entry)) layout.types.push_back(record_type(each));
          }}});
    if (!has_format && diagnostics_.errors() == 0)
      diagnostics_.error(0, "a layout needs 'format: fixed' or 'format: csv'");
    for (RecordType& type : layout.types) {
      for (Field& field : type.fields) {
        const bool is_placed =
            field.place.bytes || field.place.column || field.place.heading || !field.joins.empty();
        if (layout.has_header_row && !is_placed) field.place.heading = field.name;
      }
    }
    return layout;
  }

 private:
  using Reader = std::function<void(const Entry&)>;
  using Readers = std::vector<std::pair<std::string, Reader>>;

  // A reader throws Error for a wrong value.
  void read_keys(const Entry& parent, const Readers& readers) {
    for (const Entry& entry : entries(parent)) {
      const auto known = std::ranges::find(readers, entry.key, &Readers::value_type::first);
      if (known == readers.end()) {
        std::vector<std::string> names(readers.size());
        std::ranges::transform(readers, names.begin(), &Readers::value_type::first);
        refuse_key(entry, names);
        continue;
      }
      try {
        known->second(entry);
      } catch (const Error& error) {
        diagnostics_.error(entry.line, entry.key + ": " + error.what());
      }
    }
  }

  void note_item(const Entry& entry) {
    if (++items_ > most_layout_items)
      throw YAML::Exception(entry.value.Mark(), "the layout has more than 10,000 fields and listed values");
  }

  std::size_t choice(const Entry& entry, const std::vector<std::string>& known) {
    const std::string text = scalar(entry);
    const auto found = std::ranges::find(known, lower_case(text));
    if (found == known.end())
      throw Error(Reason::usage, fmt::format("'{}' is not one of '{}'", text, fmt::join(known, "', '")));
    return found - known.begin();
  }

  char mark(const Entry& entry, const std::vector<std::string>& known) { return known[choice(entry, known)][0]; }

  std::size_t count(const Entry& entry, std::size_t most) {
    return parse_integer(scalar(entry), 1, static_cast<std::int64_t>(most));
  }

  Reader flag(bool& member) {
    return [this, &member](const Entry& entry) { member = choice(entry, {"false", "true", "no", "yes"}) % 2 == 1; };
  }

  Reader texts(std::vector<std::string>& member) {
    return [this, &member](const Entry& entry) {
      for (const Entry& item : items(entry)) {
        note_item(item);
        member.push_back(scalar(item));
      }
      if (member.empty()) throw Error(Reason::usage, "it has no value");
    };
  }

  Readers with_place(Place& place, Readers readers) {
    readers.emplace_back("bytes", [this, &place](const Entry& entry) {
      place.bytes = parse_byte_range(scalar(entry), longest_layout_record);
    });
    readers.emplace_back("column", [this, &place](const Entry& entry) {
      const std::string text = scalar(entry);
      // In quotes, digits are a heading too.
      if (entry.value.Tag() == "?" &&
          std::ranges::all_of(text, [](unsigned char c) { return std::isdigit(c) != 0; })) {
        place.column = count(entry, most_columns) - 1;
      } else {
        place.heading = text;
      }
    });
    return readers;
  }

  std::string name_of(const Entry& entry) {
    if (entry.key.empty() || entry.key.size() > 100 || printable(entry.key) != entry.key || !is_utf8(entry.key))
      diagnostics_.error(entry.line, "a name must be 1 to 100 bytes of UTF-8 text");
    return entry.key;
  }

  Field field(const Entry& parent) {
    note_item(parent);
    Field field{.line = parent.line, .name = name_of(parent)};
    const auto total = [&]() -> Total& { return field.total ? *field.total : field.total.emplace(); };
    const auto read_type = [&](const Entry& entry) {
      field.type =
          static_cast<Field::Type>(choice(entry, {"text", "digits", "decimal", "zoned", "packed", "binary"}));
    };
    const auto read_where = [&](const Entry& entry) {
      const std::vector<Entry> pairs = entries(entry);
      if (pairs.size() != 1)
        throw Error(Reason::usage, "it takes one field and its values, as in {code: [22, 32]}");
      total().where_field = pairs[0].key;
      texts(total().where_values)(pairs[0]);
    };
    read_keys(parent,
              with_place(field.place,
                         {{"type", read_type},
                          {"scale", [&](const Entry& entry) { field.scale = parse_integer(scalar(entry), 0, 18); }},
                          {"signed", flag(field.is_signed)},
                          {"optional", flag(field.is_optional)},
                          {"little_endian", flag(field.is_little_endian)},
                          {"one_of", texts(field.one_of)},
                          {"joins", texts(field.joins)},
                          {"counts", [&](const Entry& entry) { texts(total().counts)(entry); }},
                          {"sums", [&](const Entry& entry) { total().sums = scalar(entry); }},
                          {"where", read_where},
                          {"drops_overflow", [&](const Entry& entry) { flag(total().drops_overflow)(entry); }}}));
    return field;
  }

  Condition condition(const Entry& parent) {
    Condition condition{.line = parent.line};
    read_keys(parent, with_place(condition.place,
                                 {{"header", [&](const Entry& entry) { condition.header_field = scalar(entry); }},
                                  {"is", texts(condition.values)}}));
    return condition;
  }

  RecordType record_type(const Entry& parent) {
    if (++types_ > most_record_types)
      throw YAML::Exception(parent.value.Mark(), "the layout has more than 100 types of record");
    RecordType type{.line = parent.line, .name = name_of(parent)};
    read_keys(parent,
              {{"role", [&](const Entry& entry) { type.role = static_cast<Role>(choice(entry, role_names)); }},
               {"when",
                [&](const Entry& entry) {
                  for (const Entry& item : items(entry)) type.when.push_back(condition(item));
                }},
               {"include", texts(type.includes)},
               {"columns", [&](const Entry& entry) { type.columns = count(entry, most_columns); }},
               {"fields", [&](const Entry& entry) {
                  for (const Entry& each : entries(entry)) type.fields.push_back(field(each));
                }}});
    return type;
  }

  std::size_t types_ = 0;
  std::size_t items_ = 0;
};

}  // namespace

Layout read_layout(const std::string& text, Diagnostics& diagnostics) {
  Layout layout;
  walk_yaml(text, diagnostics, [&](const YAML::Node& root) { layout = LayoutParser(diagnostics).read(root); });
  if (diagnostics.errors() == 0) validate(layout, diagnostics);
  return layout;
}

}  // namespace tpmon::definitions
