#pragma once

// What the gateway's connections share. It all belongs to the loop's thread.

#include "monitor/channel/control.hpp"
#include "monitor/channel/crowd.hpp"
#include "monitor/channel/dispatcher.hpp"
#include "monitor/channel/journal.hpp"
#include "monitor/channel/passwords.hpp"

namespace tpmon::channel {

struct Hub {
  Hub(const runtime::Site& site, const std::string& application, const std::filesystem::path& base,
      dbq::MonitorId its_monitor)
      : monitor(its_monitor), store(loop, site, application), control(loop, base) {}

  const dbq::MonitorId monitor;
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
