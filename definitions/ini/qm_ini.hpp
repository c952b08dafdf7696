#pragma once

// The qm.ini beside the definitions.

#include <string_view>

#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"

namespace tpmon::definitions {

// Adds what the text of a qm.ini says to the definitions beside it.
void read_qm_ini(std::string_view text, Definitions& definitions, Diagnostics& diagnostics);
// The same from the file, if there is one.
Diagnostics add_qm_ini(Definitions& definitions);

}  // namespace tpmon::definitions
