#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

// The first argument of the functions whose names end in _as, which check the session's role for its authority.
inline const std::string as_caller = R"(current_user COLLATE pg_catalog."default")";

// As a text[], which is NULL for every queue.
Param queue_list(const QueueNames& names);
// A target's name and whether it is a group's. The name is NULL if there is no target.
Params target_params(const std::optional<Target>& target, const Params& more = {});

// The query's rows, as an array of objects.
Json report(Connection& connection, const std::string& sql, const Params& params = {});

// The same a row at a time, so that their number costs no memory. The connection is busy until the last.
using EachRow = std::function<void(const Json& row)>;
void report_each(Connection& connection, const std::string& sql, const Params& params, const EachRow& each);

// Receives a message's fields, and its body apart because that need not be text.
using Shown = std::function<void(const Json& fields, std::string_view body)>;
// Streams a query that returns those two columns.
void show_each(Connection& connection, const std::string& sql, const Params& params, const Shown& shown);

}  // namespace tpmon::dbq
