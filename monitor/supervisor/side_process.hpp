#pragma once

// The supervisor's hold on a child that has no user code: the gateway, or the console.

#include <csignal>
#include <functional>

#include "dbq/queue/databases.hpp"
#include "definitions/model.hpp"
#include "monitor/worker/duty.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::supervisor {

struct SideSetup {
  const definitions::Definitions& definitions;
  const dbq::Addresses& addresses;
  worker::SharedState& shared;

  [[nodiscard]] worker::Home home() const { return {dbq::manager_home, addresses.at(dbq::manager_home)}; }
};

// Its whole life. It starts with these two signals blocked, and returns when told to leave. A gateway also returns
// when it has lost the database: a new one then starts with no state that could be stale.
using SideMain = std::function<void(const SideSetup&)>;
constexpr int end_request_signal = SIGUSR1;
constexpr int leave_signal = SIGUSR2;

class SideProcess {
 public:
  SideProcess(std::string name, SideMain main, SideSetup setup)
      : name_(std::move(name)), main_(std::move(main)), setup_(setup) {}
  SideProcess(const SideProcess&) = delete;
  SideProcess& operator=(const SideProcess&) = delete;
  // Gives it a few seconds to commit what its clients have settled.
  ~SideProcess();

  bool runs() { return pid_ != 0 && !reap(); }
  // Starts one if there is none. Returns whether one runs.
  bool keep();
  // While the monitor is ending, a gateway takes no more connections or messages, but goes on delivering.
  void tell_of_end_request() const;

 private:
  bool reap();

  std::string name_;
  SideMain main_;
  SideSetup setup_;
  pid_t pid_ = 0;
  Clock::time_point not_before_;
};

}  // namespace tpmon::supervisor
