#pragma once

// The part of the migration to format 8 that SQL cannot do.

#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// Gives the messages that came through a channel the properties and labels that only their envelopes had.
void describe_envelopes(Connection& connection);

}  // namespace tpmon::dbq
