#pragma once

// How commands and running gateways hear of one another.
//
// A gateway keeps its status in memory. A command that wants it, or wants to know that its change is in force,
// calls the roll: each gateway then catches up with the catalog, and writes its report.

#include "dbq/pg/connection.hpp"
#include "dbq/pg/ids.hpp"
#include "dbq/pg/report.hpp"

namespace tpmon::dbq {

// The running gateways' reports, as an array. That of one which is silent for five seconds has only its
// `instance` and `silent`. The connection must be outside a transaction.
Json call_roll(Connection& connection);

// Makes the session the one that shows the gateway to be running, and has it listen for changes.
void enrol_gateway(Connection& connection, MonitorId monitor);

struct GatewayNews {
  std::int64_t revision = 0;
  std::int64_t roll_call = 0;
  bool commands_wait = false;
  bool pings_wait = false;
};
GatewayNews gateway_news(Connection& connection);
void answer_roll_call(Connection& connection, MonitorId monitor, std::int64_t call, const Json& report);

// Has a running gateway try the channel's partner, and returns what it found; null if none did. The connection must
// be outside a transaction.
Json ping_channel(Connection& connection, const std::string& channel);
// The channels to try, by the id of each request.
std::map<std::int64_t, std::string> take_pings(Connection& connection);
void answer_ping(Connection& connection, std::int64_t id, const Json& answer);

// Drops those whose gateway has gone.
void tidy_temporary_queues(Connection& connection);

}  // namespace tpmon::dbq
