#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "dbq/connection.hpp"

namespace tpmon::dbq {

using Json = nlohmann::ordered_json;

// The query's rows, as an array of objects.
Json report(Connection& connection, const std::string& sql, const Params& params = {});

// Receives a message's fields, and its body apart because that need not be text.
using Shown = std::function<void(const Json& fields, std::string_view body)>;
// Streams a query that returns those two columns.
void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown);

// The fields with `body`, or with `body_base64` when it is not UTF-8.
Json with_body(Json fields, std::string_view body);

std::string to_text(const Json& json, int indent = -1);

}  // namespace tpmon::dbq
