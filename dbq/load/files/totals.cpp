#include "dbq/load/files/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tpmon::dbq {
namespace {

Number as_it_fits(Number sum, const definitions::Field& field) {
  if (!field.total->drops_overflow) return sum;
  const int bytes = static_cast<int>(field.place.bytes->size());
  const int digits = field.type == definitions::Field::Type::packed ? 2 * bytes - 1 : bytes;
  sum.units %= power_of_ten(std::clamp(digits + sum.scale - field.scale.value_or(0), 0, 38));
  return sum;
}

}  // namespace

Totals::Totals(InputBuffer& source, const definitions::Layout& layout)
    : source_(source), adds_(layout.types.size()), states_(layout.types.size()) {
  using definitions::Role;
  for (std::size_t stating = 0; stating < layout.types.size(); ++stating) {
    const definitions::RecordType& type = layout.types[stating];
    const Scope scope =
        type.role == Role::file_header || type.role == Role::file_trailer ? Scope::file : Scope::batch;
    for (std::size_t place = 0; place < type.fields.size(); ++place) {
      const definitions::Field& field = type.fields[place];
      if (!field.total) continue;
      states_[stating].push_back({controls_.size(), place});
      for (std::size_t adding = 0; adding < layout.types.size(); ++adding) {
        const definitions::RecordType& other = layout.types[adding];
        const auto summed = other.summed_by(*field.total);
        if (summed || other.is_counted_by(*field.total))
          adds_[adding].push_back({controls_.size(), summed, other.find(field.total->where_field)});
      }
      controls_.push_back({type.name + "." + field.name, scope, &field});
    }
  }
}

void Totals::open(Scope scope) {
  for (Control& control : controls_) {
    if (control.scope == scope) control.sum = {0, control.field->scale.value_or(0)};
  }
}

void Totals::add_to(Number& sum, const Number& more, const Control& control) const {
  if (!sum.add(more)) throw source_.refusal("the sum for " + control.name + " has more than 38 digits");
}

void Totals::add(const TypedRecord& record) {
  for (const Part& part : adds_[record.type]) {
    Control& control = controls_[part.control];
    if (part.where && !record.values[*part.where].is_one_of(control.field->total->where_values)) continue;
    add_to(control.sum, part.field ? record.values[*part.field].number : Number{1}, control);
  }
  for (const Part& part : states_[record.type]) {
    controls_[part.control].stated = record.values[*part.field].number;
    controls_[part.control].stated_at = source_.place;
  }
}

void Totals::close(Scope scope) {
  for (Control& control : controls_) {
    if (control.scope == scope && control.stated) check(control);
  }
}

void Totals::check(Control& control) {
  const Number stated = *std::exchange(control.stated, std::nullopt);
  const Number found = as_it_fits(control.sum, *control.field);
  Number difference{-stated.units, stated.scale};
  add_to(difference, found, control);
  if (difference.units != 0) {
    const definitions::Total& total = *control.field->total;
    const char* scope = control.scope == Scope::batch ? "batch" : "file";
    source_.place = control.stated_at;
    throw Advised(source_.refusal(fmt::format("{} is {}, but {} {}", control.name, stated.text(),
                                              total.sums.empty()
                                                  ? fmt::format("the count in the {} is", scope)
                                                  : fmt::format("the sum of {} in the {} is", total.sums, scope),
                                              found.text())),
                  Situation::wrong_total);
  }
  add_to(control.overall, found, control);
  ++control.times;
}

Json Totals::report() const {
  Json all = Json::array();
  for (const Control& control : controls_) {
    if (control.times == 0) continue;
    all.push_back({{"total", control.name},
                   {"figure", as_it_fits(control.overall, *control.field).text()},
                   {"checked", control.times}});
  }
  return all;
}

}  // namespace tpmon::dbq
