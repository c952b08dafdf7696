#pragma once

// MQ's .ini files: a name and a colon start a stanza, and KEY=VALUE lines fill it.

#include <string_view>

#include "definitions/diagnostics.hpp"

namespace tpmon::definitions {

struct Stanza {
  struct Entry {
    int line = 0;
    std::string key;
    std::string value;
  };

  int line = 0;
  std::string name;
  std::vector<Entry> entries;
};

std::vector<Stanza> parse_stanzas(std::string_view text, Diagnostics& diagnostics);

}  // namespace tpmon::definitions
