#include "definitions/layout/layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tpmon::definitions {
namespace {

struct ShippedLayout {
  const char* file;
  const char* text;
};

constexpr ShippedLayout shipped_layouts[] = {
#include "layouts.inc"
};

}  // namespace

std::optional<std::size_t> RecordType::find(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found == fields.end() ? std::nullopt : std::optional(found - fields.begin());
}

bool RecordType::is_counted_by(const Total& total) const {
  return std::ranges::any_of(total.counts, [&](const std::string& each) {
    return each == name || each == role_names.at(static_cast<std::size_t>(role));
  });
}

std::optional<std::size_t> RecordType::summed_by(const Total& total) const {
  if (total.sums.starts_with(name + ".")) return find(total.sums.substr(name.size() + 1));
  return role == Role::data ? find(total.sums) : std::nullopt;
}

bool Layout::has(Role role) const {
  return std::ranges::count(types, role, &RecordType::role) > 0;
}

bool Layout::has_binary_fields() const {
  return std::ranges::any_of(types, [](const RecordType& type) {
    return std::ranges::any_of(type.fields, [](const Field& field) { return field.type >= Field::Type::packed; });
  });
}

std::string layout_text(const std::string& name) {
  std::vector<std::string> names;
  for (const ShippedLayout& each : shipped_layouts) {
    names.push_back(std::filesystem::path(each.file).stem());
    if (equal_ignoring_case(name, names.back())) return each.text;
  }
  if (name.find_first_of("./") == std::string::npos && !is_present(name)) {
    throw Error(Reason::usage, fmt::format("there is no layout {}: give {} or the name of a YAML file",
                                           printable(name), fmt::join(names, ", ")));
  }
  return read_text_file(name);
}

}  // namespace tpmon::definitions
