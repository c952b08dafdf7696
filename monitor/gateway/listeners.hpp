#pragma once

// Keeps the open ports in line with the started listeners and AMQP channels.

#include "dbq/pg/report.hpp"
#include "monitor/gateway/state.hpp"

namespace tpmon::gateway {

class Listeners {
 public:
  explicit Listeners(GatewayState& gateway) : gateway_(gateway) {}

  // After a change, and each second for those whose port was not free.
  void update();
  [[nodiscard]] Json report() const;

 private:
  struct Place {
    std::string noun;
    std::string name;
    std::string address;
    int port = 0;
    int backlog = 0;
    auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr): it takes <=> for a 0.
  };
  struct Port {
    std::vector<net::Acceptor> acceptors;
    std::string problem;
  };

  void open(const Place& place, Port& port);
  void accept(net::Stream stream, const std::string& channel);

  GatewayState& gateway_;
  std::map<Place, Port> ports_;
};

}  // namespace tpmon::gateway
