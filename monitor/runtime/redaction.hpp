#pragma once

#include <string>

namespace tpmon::runtime {

// An error's text, fit for the log. "[...]" stands for the body, for whatever the text quotes from it, and for any
// twelve bytes in a row that the two share.
std::string without_body(std::string_view error, std::string_view body);

}  // namespace tpmon::runtime
