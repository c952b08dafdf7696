#pragma once

#include "dbq/queue/databases.hpp"

namespace tpmon::admin {

// Runs the next message of the command queue with its sender's authority. Its removal, its commands' effects and
// its reply commit together. Returns false if there was none. `side` is for the gateways and the other databases.
bool serve_command(dbq::Connection& connection, dbq::Databases& side);

}  // namespace tpmon::admin
