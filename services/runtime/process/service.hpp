#pragma once

// A service whose transactions run in other processes, each on a connection of its own.

#include "dbq/queue/attempt.hpp"
#include "services/runtime/batch.hpp"
#include "services/runtime/process/pool.hpp"

namespace tpmon::services {

// What the monitor lends to a thread that waits for a process.
class ProcessHost : public Host {
 public:
  // May run a statement, in the reader's transaction.
  virtual const dbq::Signer& signer() = 0;
  // Other threads may use the reader's connection between these two.
  virtual void share_connection() = 0;
  virtual void regain_connection() = 0;
};

class ProcessService {
 public:
  ProcessService(ProcessPool::Settings settings, bool is_module)
      : pool_(std::move(settings)), is_module_(is_module) {}

  // What run_batch() is for a service in the worker.
  Outcome run_batch(const definitions::Service& settings, dbq::QueueReader& reader,
                    std::span<const dbq::Message> messages, ProcessHost& host, Pace& pace) const;

 private:
  mutable ProcessPool pool_;
  const bool is_module_;
};

}  // namespace tpmon::services
