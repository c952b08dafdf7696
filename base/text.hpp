#pragma once

// Small operations on text.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon {

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);
// An empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
bool equal_ignoring_case(std::string_view left, std::string_view right);
std::string_view trim(std::string_view text);

// "3 records", "1 record".
std::string counted(std::int64_t count, const std::string& noun);

// "; did you mean X?" for the known name nearest to a misspelt one, or nothing when none is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& known);

// The text with control characters escaped, so that it stays on its line of a log or a terminal.
std::string printable(std::string_view text);

// "\x" and two digits for each byte, as PostgreSQL writes bytes.
std::string as_hex_text(std::string_view bytes);

bool is_utf8(std::string_view bytes);
// Invalid sequences become U+FFFD.
std::string valid_utf8(const std::string& bytes);

}  // namespace tpmon
