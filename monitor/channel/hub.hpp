#pragma once

// What the gateway's connections share. It all belongs to the loop's thread.

#include "monitor/channel/control.hpp"
#include "monitor/channel/crowd.hpp"
#include "monitor/channel/dispatcher.hpp"
#include "monitor/channel/journal.hpp"
#include "monitor/channel/passwords.hpp"
#include "monitor/runtime/board.hpp"

namespace tpmon::channel {

struct Hub {
  Hub(const runtime::Site& site, const std::string& application, const std::filesystem::path& base,
      runtime::Board& its_board)
      : board(its_board),
        monitor(board.instances[0]),
        tracer(runtime::tracing(site, application + " trace", base / definitions::mqat_ini)),
        store(loop, site, application),
        control(loop, base) {}

  runtime::Board& board;
  const dbq::MonitorId monitor;
  admin::Tracer tracer;
  Loop loop;
  Store store;
  Control control;
  Passwords passwords{loop};
  Journal journal{control};
  Dispatchers dispatchers;
  Crowd crowd;

  std::shared_ptr<const Config> config;
  Task commands_wait;
  bool quiescing = false;
  std::size_t bytes_held = 0;
  std::size_t temporary_queues = 0;
  unsigned connections_made = 0;
};

}  // namespace tpmon::channel
