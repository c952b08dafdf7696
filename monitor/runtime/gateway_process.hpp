#pragma once

// The supervisor's hold on its gateway: the child that has the listeners, and no user code.

#include <csignal>
#include <functional>

#include "definitions/model.hpp"
#include "monitor/runtime/board.hpp"
#include "monitor/runtime/duty.hpp"

namespace tpmon::runtime {

struct GatewaySetup {
  const definitions::Definitions& definitions;
  Site site;  // The queue manager's database.
  Board& board;
};

// The gateway's whole life. It starts with these two signals blocked. It returns when told to leave, or when it has
// lost the database: a new gateway then starts with no state that could be stale.
using GatewayMain = std::function<void(const GatewaySetup&)>;
constexpr int quiesce_signal = SIGUSR1;
constexpr int leave_signal = SIGUSR2;

class GatewayProcess {
 public:
  GatewayProcess(GatewayMain main, GatewaySetup setup) : main_(std::move(main)), setup_(std::move(setup)) {}
  GatewayProcess(const GatewayProcess&) = delete;
  GatewayProcess& operator=(const GatewayProcess&) = delete;
  // Gives it a few seconds to commit what its clients have settled.
  ~GatewayProcess();

  // Starts one if there is none, unless the monitor is ending. Returns whether one runs.
  bool keep();
  // It takes no more connections or messages, but goes on delivering.
  void quiesce() const;

 private:
  bool reap();

  GatewayMain main_;
  GatewaySetup setup_;
  pid_t pid_ = 0;
  Clock::time_point not_before_;
};

}  // namespace tpmon::runtime
