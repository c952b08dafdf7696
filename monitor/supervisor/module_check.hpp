#pragma once

#include "definitions/model.hpp"

namespace tpmon::supervisor {

// Throws Error(Reason::definitions) unless every module loads and has its entry. They are loaded by a child, so
// that the caller runs none of their code.
void check_modules(const definitions::Definitions& definitions);

}  // namespace tpmon::supervisor
