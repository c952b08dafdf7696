#pragma once

// The stored shares of the monitors that have one name.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"

namespace tpmon::dbq {

using Owners = std::map<QueueId, MonitorId>;

// Spreads the reader's queues over its monitors that have a pulse and are not leaving, and returns the result.
// `lacks` are the pools whose code the caller cannot find. Returns nothing if it should be tried again shortly.
std::optional<Owners> share_out(Connection& connection, const std::string& reader, MonitorId caller,
                                const std::set<std::string>& lacks);

}  // namespace tpmon::dbq
