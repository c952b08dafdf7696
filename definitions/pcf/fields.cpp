#include "definitions/pcf/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace tpmon::pcf {
namespace {

using FieldForm = Field::Form;

Type type_of(FieldForm form) {
  switch (form) {
    case FieldForm::integer:
    case FieldForm::choice: return Type::integer;
    case FieldForm::long_integer: return Type::long_integer;
    case FieldForm::text:
    case FieldForm::time: return Type::text;
    case FieldForm::texts: return Type::text_list;
    case FieldForm::integers: return Type::integer_list;
    case FieldForm::groups: return Type::group;
    default: return Type::bytes;
  }
}

void add_parameters(std::vector<Parameter>& all, const Field& field, const Json& value) {
  Parameter parameter{type_of(field.form), field.id};
  switch (field.form) {
    case FieldForm::integer:
    case FieldForm::long_integer: parameter.numbers.push_back(value); break;
    case FieldForm::integers: value.get_to(parameter.numbers); break;
    case FieldForm::texts: value.get_to(parameter.texts); break;
    case FieldForm::text:
    case FieldForm::raw_text: parameter.texts.push_back(value); break;
    case FieldForm::hex: parameter.texts.push_back(boost::algorithm::unhex(value.get<std::string>())); break;
    case FieldForm::wide_id:
      parameter.texts.push_back(boost::algorithm::unhex(fmt::format("{:048x}", value.get<std::uint64_t>())));
      break;
    case FieldForm::choice:
      for (const auto& [name, number] : field.choices) {
        if (value == name) parameter.numbers = {number};
      }
      if (parameter.numbers.empty())
        throw std::logic_error(fmt::format("{} {} has no number in PCF", field.name, to_text(value)));
      break;
    case FieldForm::time: {
      std::string time = value;
      std::ranges::replace(time, ':', '.');
      all.push_back({Type::text, field.id, {}, {time.substr(0, 10)}});
      parameter = {Type::text, field.id + 1, {}, {time.substr(11, 8)}};
      break;
    }
    case FieldForm::groups:
      for (const Json& each : value)
        all.push_back({Type::group, field.id, {}, {}, to_parameters(each, field.members)});
      return;
  }
  all.push_back(std::move(parameter));
}

Json value_of(const Field& field, const Parameter& parameter) {
  switch (field.form) {
    case FieldForm::integer:
    case FieldForm::long_integer: return parameter.numbers[0];
    case FieldForm::integers: return parameter.numbers;
    case FieldForm::texts: return parameter.texts;
    case FieldForm::hex: return boost::algorithm::hex(parameter.texts[0]);
    case FieldForm::wide_id: {
      std::uint64_t number = 0;
      for (const char byte : parameter.texts[0]) number = number << 8U | static_cast<unsigned char>(byte);
      return number;
    }
    case FieldForm::choice:
      for (const auto& [name, number] : field.choices) {
        if (number == parameter.numbers[0]) return name;
      }
      throw Unsound(reason::wrong_value,
                    fmt::format("parameter {}, {}, cannot be {}", field.id, field.name, parameter.numbers[0]));
    default: return valid_utf8(parameter.texts[0]);
  }
}

}  // namespace

std::vector<Parameter> to_parameters(const Json& object, const FieldTable& table) {
  std::vector<Parameter> parameters;
  for (const auto& [name, value] : object.items()) {
    if (const auto field = std::ranges::find(table, name, &Field::name); field != table.end())
      add_parameters(parameters, *field, value);
  }
  return parameters;
}

Json from_parameters(const std::vector<Parameter>& parameters, const FieldTable& table) {
  Json object = Json::object();
  for (const Parameter& parameter : parameters) {
    const bool is_number = parameter.type == Type::integer;
    const auto field = std::ranges::find_if(table, [&](const Field& each) {
      return type_of(each.form) == parameter.type &&
             (each.id == parameter.id || (each.form == FieldForm::time && each.id + 1 == parameter.id));
    });
    if (field == table.end()) {
      throw Unsound(is_number ? reason::unknown_integer : reason::unknown_text,
                    fmt::format("parameter {} of type {} does not belong there", parameter.id,
                                static_cast<int>(parameter.type)));
    }
    if (field->form == FieldForm::groups) {
      object[field->name].push_back(from_parameters(parameter.members, field->members));
    } else if (field->id != parameter.id) {
      std::string time = parameter.texts[0].substr(0, 8);
      std::ranges::replace(time, '.', ':');
      object[field->name] = valid_utf8(object.value(field->name, "").substr(0, 10) + "T" + time + "Z");
    } else if (!object.emplace(field->name, value_of(*field, parameter)).second) {
      throw Unsound(is_number ? reason::repeated_integer : reason::repeated_text,
                    fmt::format("parameter {} is given twice", parameter.id));
    }
  }
  return object;
}

}  // namespace tpmon::pcf
