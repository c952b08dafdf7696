#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "definitions/diagnostics.hpp"
#include "definitions/model.hpp"

namespace tpmon::definitions {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

// For a file that may be left out. A link that leads nowhere counts, so that reading it fails and no default is
// used.
bool is_present(const std::filesystem::path& file);

// A text file of at most 16 MiB, without its byte-order mark. Throws Error(Reason::definitions).
std::string read_text_file(const std::filesystem::path& file);

// The result is usable only if no error was reported.
Definitions parse(std::string text, Form form, Diagnostics& diagnostics);
Definitions load(const std::filesystem::path& file, Diagnostics& diagnostics);

}  // namespace tpmon::definitions
