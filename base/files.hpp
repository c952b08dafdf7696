#pragma once

// The text files that users write.

#include <filesystem>
#include <string>
#include <string_view>

namespace tpmon {

// Also the most that aliases or variables may expand to.
constexpr std::size_t longest_file_bytes = 16 << 20;

std::string_view without_byte_order_mark(std::string_view text);
// For a file or a line that should be text.
[[noreturn]] void refuse_nul(const std::string& place);

// For a file that may be left out. A link that leads nowhere counts, so that reading it fails and no default is
// used.
bool is_present(const std::filesystem::path& file);

// A text file of at most 16 MiB, without its byte-order mark. Throws Error(Reason::definitions).
std::string read_text_file(const std::filesystem::path& file);

}  // namespace tpmon
