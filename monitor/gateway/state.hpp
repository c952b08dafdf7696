#pragma once

// What the gateway's connections share. It all belongs to the loop's thread.

#include "monitor/gateway/catalog_follower.hpp"
#include "monitor/gateway/clients/connections.hpp"
#include "monitor/gateway/clients/distributor.hpp"
#include "monitor/gateway/refusal_log.hpp"
#include "monitor/gateway/store/store.hpp"
#include "monitor/net/passwords.hpp"
#include "monitor/worker/shared_state.hpp"

namespace tpmon::gateway {

struct GatewayState {
  GatewayState(const worker::Home& home, const std::string& application, const std::filesystem::path& base,
               worker::SharedState& its_board)
      : shared(its_board),
        monitor(shared.instances[0]),
        tracer(worker::tracing(home, application + " trace", base / definitions::mqat_ini)),
        feeds(loop, home, application),
        store(loop, feeds, home, application),
        follower(loop, base) {}

  worker::SharedState& shared;
  const dbq::MonitorId monitor;
  trace::Tracer tracer;
  net::Loop loop;
  FeedThread feeds;
  Store store;
  CatalogFollower follower;
  net::Passwords passwords{loop};
  RefusalLog refusals{follower};
  Distributors distributors;
  Connections connections;

  std::shared_ptr<const Config> config;
  net::Task commands_wait;
  bool quiescing = false;
  std::multiset<std::string> subscribers;  // The durable subscription of each link that has one.
  std::size_t bytes_held = 0;
  std::size_t bytes_awaiting_commit = 0;
  std::size_t temporary_queues = 0;
  unsigned connections_made = 0;
};

}  // namespace tpmon::gateway
