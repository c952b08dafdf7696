#pragma once

// Which verbs go with which nouns, and the keywords that each pair takes.

#include "definitions/mqsc/kinds.hpp"

namespace tpmon::mqsc {

struct Form {
  enum class Name { none, optional, required };

  std::string verb;
  std::string noun;
  Name name = Name::required;
  Table options;     // They steer the command.
  Table attributes;  // DEFINE, ALTER and SET give them values; DISPLAY names them.
};

const std::vector<Form>& forms();

// The keyword that an abbreviation stands for, or the keyword itself.
std::string_view spelt_out(std::string_view keyword);

// The attributes of a channel authentication record.
const Table& rule_attributes();

}  // namespace tpmon::mqsc
