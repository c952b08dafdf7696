#pragma once

// The thread that keeps the gateway in step with the catalog, and answers roll calls.

#include <filesystem>
#include <mutex>

#include "base/bell.hpp"
#include "dbq/mq/events.hpp"
#include "dbq/mq/gateways.hpp"
#include "monitor/net/network.hpp"
#include "monitor/security/tls.hpp"

namespace tpmon::gateway {

struct Config {
  std::shared_ptr<const security::Policy> policy;
  std::vector<mqsc::Object> listeners;         // The LISTENERs and AMQP channels that are started.
  std::shared_ptr<const security::Keys> keys;  // Null if no handshake can be allowed.
  std::string keys_problem;
  bool may_listen = true;
  dbq::TraceOrders trace;
};

class CatalogFollower {
 public:
  // The first three are called on the loop's thread, in the order in which they happened.
  struct Hooks {
    std::function<void(std::shared_ptr<const Config>)> configure;
    std::function<void(std::int64_t)> roll_called;
    std::function<void(std::int64_t, const std::string&)> pinged;
    net::Task commands_wait;
  };

  // Relative paths start from `base`.
  CatalogFollower(net::Loop& loop, std::filesystem::path base) : loop_(loop), base_(std::move(base)) {}

  // Its thread. It returns only by throwing.
  [[noreturn]] void run(dbq::Connection& connection, const Hooks& hooks);

  // From any thread. The job runs once every change committed before this call has been passed to `configure`.
  void submit(std::function<void(dbq::Connection&)> job);

 private:
  void load(dbq::Connection& connection);
  void load_keys(Config& config);

  net::Loop& loop_;
  const std::filesystem::path base_;
  std::mutex mutex_;
  std::vector<std::function<void(dbq::Connection&)>> jobs_;
  Bell bell_;
  std::shared_ptr<const Config> config_;
  std::optional<security::Keys::Order> keys_order_;
};

}  // namespace tpmon::gateway
