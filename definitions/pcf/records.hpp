#pragma once

// Channel events and the records of the activity trace. Each is made as JSON, and PCF is another encoding of that.

#include "base/json.hpp"

namespace tpmon::pcf {

std::string encode_event(const Json& event);
std::string encode_activity(const Json& record);
// Gives back what either was given. Throws Unsound.
Json decode_record(std::string_view bytes);

}  // namespace tpmon::pcf
