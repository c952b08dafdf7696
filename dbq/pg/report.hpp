#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// The query's rows, as an array of objects.
Json report(Connection& connection, const std::string& sql, const Params& params = {});

// Receives a message's fields, and its body apart because that need not be text.
using Shown = std::function<void(const Json& fields, std::string_view body)>;
// Streams a query that returns those two columns.
void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown);

}  // namespace tpmon::dbq
