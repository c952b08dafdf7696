#pragma once

// Takes a connection from its open frame to a seat on its channel: TLS, password, records, authority and limits.

#include <variant>

#include "monitor/gateway/clients/engine.hpp"
#include "monitor/gateway/state.hpp"

namespace tpmon::gateway {

struct Arrival {
  security::Applicant applicant;
  std::string channel_type;  // What its port, or else its open frame, calls for.
  std::optional<security::TlsFacts> tls;
  std::optional<Login> login;
  Clock::time_point deadline;
};

struct Seat {
  std::string user;  // The MCAUSER.
  security::Applicant applicant;
  mqsc::Object channel;
  mqsc::Object manager;
  bool by_qmgrmap = false;
};

// The refusal is what the client may be told. The log has the rest.
void enter(GatewayState& gateway, Arrival arrival, std::function<void(std::variant<Seat, Refusal>)> done);

// Why a connection that was admitted must now end.
std::optional<Refusal> review(const security::Policy& policy, const Seat& seat);

}  // namespace tpmon::gateway
