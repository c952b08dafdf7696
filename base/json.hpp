#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tpmon {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& json, int indent = -1);

// As a JSON string, for a text that is built by the million.
void append_json_string(std::string& json, std::string_view text);

// The fields with `body`, or with `body_base64` when it is not UTF-8.
Json with_body(Json fields, std::string_view body, const std::string& name = "body");

}  // namespace tpmon
