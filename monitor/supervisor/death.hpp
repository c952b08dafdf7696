#pragma once

// What the supervisor concludes from the slots of a worker that has died.

#include <string>
#include <vector>

#include "base/exit_status.hpp"
#include "dbq/pg/connection.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::supervisor {

struct Casualty {
  std::size_t home = 0;
  dbq::QueueId queue{};
  std::string queue_name;
  dbq::Seq seq = 0;
  std::int64_t id = 0;
  int deaths = 0;       // This one included. Recording it again, after a lost reply, changes nothing.
  bool guilty = false;  // Otherwise it was only in its service at the time.
  std::string cause;
  std::vector<dbq::Seq> others;  // With any, the service had them all at once, and each is only a suspect.
};

// The marked threads' messages or, when none is marked, every message that was in its service.
std::vector<Casualty> casualties_of(const worker::SharedState& shared, int status);

void record_casualty(dbq::Connection& connection, const Casualty& casualty, const std::string& monitor);

}  // namespace tpmon::supervisor
