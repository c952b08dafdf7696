#pragma once

#include "monitor/worker/worker.hpp"

namespace tpmon::worker {

// The worker's main thread. It repeats the missing-reader warning, looks for homes that were restored, and returns
// once the worker should end: at once when asked to leave, after the end check for a normal end, or with
// --until-empty when nothing can move.
SharedState::Stage wait_for_end(Worker& worker);

}  // namespace tpmon::worker
