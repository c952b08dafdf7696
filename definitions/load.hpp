#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"

namespace tpmon::definitions {

// The result is usable only if no error was reported.
Definitions parse(const std::string& text, Form form, Diagnostics& diagnostics);
Definitions load(const std::filesystem::path& file, Diagnostics& diagnostics);

}  // namespace tpmon::definitions
