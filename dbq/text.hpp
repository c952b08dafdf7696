#pragma once

// Bytes as the text that PostgreSQL and JSON can hold.

#include <string>
#include <string_view>

namespace tpmon::dbq {

bool is_utf8(std::string_view bytes);
// Invalid sequences become U+FFFD.
std::string valid_utf8(const std::string& bytes);

}  // namespace tpmon::dbq
