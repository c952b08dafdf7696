#pragma once

// What a process says of an attempt, as an outcome. Nothing if it is not in the protocol.

#include "services/runtime/transaction.hpp"

namespace tpmon::services {

// From a command's process, as docs/protocol.md describes. The batch had `count` messages.
std::optional<Outcome> read_report(const std::string& report, std::size_t count);

// A module's process is tpmon's own, and sends the outcome whole.
std::string write_outcome(const Outcome& outcome);
std::optional<Outcome> read_outcome(const std::string& report, std::size_t count);

}  // namespace tpmon::services
