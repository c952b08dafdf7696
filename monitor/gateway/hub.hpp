#pragma once

// What the gateway's connections share. It all belongs to the loop's thread.

#include "monitor/gateway/clients/crowd.hpp"
#include "monitor/gateway/clients/dispatcher.hpp"
#include "monitor/gateway/control.hpp"
#include "monitor/gateway/journal.hpp"
#include "monitor/net/passwords.hpp"
#include "monitor/worker/board.hpp"

namespace tpmon::gateway {

struct Hub {
  Hub(const worker::Site& site, const std::string& application, const std::filesystem::path& base,
      worker::Board& its_board)
      : board(its_board),
        monitor(board.instances[0]),
        tracer(worker::tracing(site, application + " trace", base / definitions::mqat_ini)),
        store(loop, site, application),
        control(loop, base) {}

  worker::Board& board;
  const dbq::MonitorId monitor;
  trace::Tracer tracer;
  net::Loop loop;
  Store store;
  Control control;
  net::Passwords passwords{loop};
  Journal journal{control};
  Dispatchers dispatchers;
  Crowd crowd;

  std::shared_ptr<const Config> config;
  net::Task commands_wait;
  bool quiescing = false;
  std::size_t bytes_held = 0;
  std::size_t temporary_queues = 0;
  unsigned connections_made = 0;
};

}  // namespace tpmon::gateway
