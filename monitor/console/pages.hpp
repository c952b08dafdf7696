#pragma once

// The files of pages/, which are built into the program.

#include "monitor/console/http.hpp"

namespace tpmon::console {

Response page(const std::string& path);

}  // namespace tpmon::console
