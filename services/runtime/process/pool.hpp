#pragma once

// A service's processes. A thread of its own starts them, reads what they say and replaces those that end.
// docs/protocol.md describes their lines. Any thread may call it.

#include <functional>
#include <memory>

#include "services/runtime/process/child.hpp"

namespace tpmon::services {

class ProcessPool {
 public:
  struct Settings {
    std::string service;
    Launch launch;
    int processes = 1;
    int most_each = 1;  // Requests at once.
    bool is_logged = true;
  };
  explicit ProcessPool(Settings settings);
  ProcessPool(const ProcessPool&) = delete;
  ProcessPool& operator=(const ProcessPool&) = delete;
  // The processes get the end of their input, and are killed a few seconds later. It does not wait for that.
  ~ProcessPool();

  // Waits until a process is ready, or else returns why one was not.
  std::string await_start();

  struct Answer {
    enum class Kind {
      report,
      unavailable,  // No process can start, or this one spoke nonsense.
      crashed,      // It ended by itself, with no other request in it.
      died,         // It was killed or frozen from outside, or had other requests too.
      overran,      // The caller gave up, and it has been killed for that.
      withdrawn,    // It was killed for another request, or the caller gave up before any process was ready.
    };
    Kind kind = Kind::report;
    std::string text;  // The report, or the cause.
    pid_t process = 0;
  };
  enum class Progress {
    going,
    stalled,  // Its process is doing nothing about it. One whose requests have all stalled is replaced.
    given_up,
  };
  // It is called several times a second, with whether a process has the request yet.
  using Look = std::function<Progress(bool sent)>;
  Answer ask(const std::string& request, const Look& look);
  // Kills a process whose report made no sense, or with no cause one that asked for it. Returns the whole cause.
  std::string dismiss(pid_t process, const std::string& cause);

 private:
  class Keeper;
  std::shared_ptr<Keeper> keeper_;
};

}  // namespace tpmon::services
