#pragma once

// After a restore or a move, the sequences may be behind the tables. dbq/README.md has the argument.

#include "dbq/pg/connection.hpp"

namespace tpmon::dbq {

// For each new session: the message ids, and the ids of jobs, monitors and the like. It does nothing in a database
// that is read-only or has no current schema.
void catch_up_counters(Connection& connection);

// Until this has been done, each put looks at its own queue's sequence.
void catch_up_queues(Connection& connection);

}  // namespace tpmon::dbq
