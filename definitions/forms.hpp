#pragma once

// The two written forms. A reader reports what it cannot read and goes on; validate() checks the whole.

#include <string>
#include <string_view>

#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"

namespace tpmon::definitions {

Definitions read_text(std::string_view text, Diagnostics& diagnostics);
Definitions read_yaml(const std::string& text, Diagnostics& diagnostics);

void validate(const Definitions& definitions, Form form, Diagnostics& diagnostics);

std::string print_text(const Definitions& definitions);
std::string print_yaml(const Definitions& definitions);

}  // namespace tpmon::definitions
