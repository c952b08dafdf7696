#pragma once

// One thread's turn on one lane: read, run, commit, and act on each failure by the rules.
//
// A failure is acted on in a later transaction, once its message has come to the head under the queue's lock. So
// the messages before it have committed by then, and nothing can pass it meanwhile.

#include "monitor/worker/worker.hpp"

namespace tpmon::worker {

// What a thread keeps from one turn to the next.
struct ThreadState {
  Slot& slot;
  std::optional<dbq::Databases> databases;
  bool ended = false;
  std::unique_lock<std::mutex> shared_connection;  // For a thread that waits for processes, during its turn.
  std::map<std::size_t, dbq::Signer> signers;      // By home.
};

// Throws when the connection should be dropped.
TurnEnd take_turn(Worker& worker, const Scheduler::Turn& turn, dbq::Pipeline& pipeline, ThreadState& state);

}  // namespace tpmon::worker
