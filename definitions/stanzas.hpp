#pragma once

// MQ's .ini files: a name and a colon start a stanza, and KEY=VALUE lines fill it.

#include <string_view>

#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"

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

// Adds what the text of a qm.ini says to the definitions beside it.
void read_qm_ini(std::string_view text, Definitions& definitions, Diagnostics& diagnostics);
// The same from the file, if there is one.
Diagnostics add_qm_ini(Definitions& definitions);

}  // namespace tpmon::definitions
