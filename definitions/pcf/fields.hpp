#pragma once

// Between PCF's parameters and a JSON object. A table says which parameter each member is.

#include <utility>

#include "base/json.hpp"
#include "definitions/pcf/message.hpp"

namespace tpmon::pcf {

struct Field {
  enum class Form {
    integer,
    long_integer,
    choice,  // A name in JSON, and its number in PCF.
    text,
    texts,     // An array.
    integers,  // An array.
    hex,       // Bytes in PCF.
    raw_text,  // The same, but as they are in JSON.
    wide_id,   // A number, at the end of 24 bytes.
    time,      // UTC, as a date under its id and a time of day under the next.
    groups,    // An array of objects, with a group for each.
  };

  const char* name;
  std::int32_t id;
  Form form = Form::text;
  std::vector<std::pair<std::string_view, std::int32_t>> choices;
  std::vector<Field> members;
};
using FieldTable = std::vector<Field>;

// The numbers of what MQ has no parameter for start here.
constexpr std::int32_t own_ids = 90'000;

// In the object's order. Members that the table lacks are left out.
std::vector<Parameter> to_parameters(const Json& object, const FieldTable& table);
// Throws Unsound for a parameter that the table lacks, or that is there twice.
Json from_parameters(const std::vector<Parameter>& parameters, const FieldTable& table);

}  // namespace tpmon::pcf
