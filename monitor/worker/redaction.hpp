#pragma once

#include <span>
#include <string>

namespace tpmon::worker {

// An error's text, in any language, fit for the log. "[...]" stands for the body, for whatever the text quotes from
// it, and for any twelve bytes in a row that the two share. A quotation that is one of `names` is kept: a record's
// fields are often named as the tables and columns are, and those names are not its data.
std::string without_body(std::string_view error, std::string_view body, std::span<const std::string> names = {});
std::string without_bodies(std::string_view error, std::span<const std::string_view> bodies,
                           std::span<const std::string> names = {});

}  // namespace tpmon::worker
