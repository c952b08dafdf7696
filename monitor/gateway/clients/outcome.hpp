#pragma once

// What a receiver has made of a delivery, as section 3.4 of AMQP 1.0 has it.

#include <proton/delivery.h>

#include "monitor/gateway/store/work.hpp"

namespace tpmon::gateway {

struct ReceiverOutcome {
  Settlement::Kind kind = Settlement::Kind::accepted;
  std::string error;
  std::string annotations;
};

// In a transaction or outside one. Nothing until the receiver has decided.
std::optional<ReceiverOutcome> outcome_of(pn_delivery_t* delivery);

}  // namespace tpmon::gateway
