#pragma once

// How a refusal is put into AMQP.

#include "base/amqp/encoding.hpp"
#include "base/amqp/mq_reason.hpp"
#include "base/amqp/proton.hpp"

namespace tpmon::gateway {

using namespace amqp;

inline const char* condition_name(MqReason reason) {
  switch (reason) {
    case MqReason::not_authorized:
    case MqReason::ssl_peer_name_mismatch:
    case MqReason::host_not_available: return "amqp:unauthorized-access";
    case MqReason::unknown_object_name:
    case MqReason::unknown_alias_base_q:
    case MqReason::unknown_channel_name: return "amqp:not-found";
    case MqReason::q_full:
    case MqReason::q_space_not_available:
    case MqReason::storage_not_available:
    case MqReason::handle_not_available:
    case MqReason::syncpoint_limit_reached: return "amqp:resource-limit-exceeded";
    case MqReason::msg_too_big_for_q:
    case MqReason::msg_too_big_for_q_mgr:
    case MqReason::msg_too_big_for_channel: return "amqp:link:message-size-exceeded";
    case MqReason::connection_broken:
    case MqReason::q_mgr_quiescing:
    case MqReason::channel_not_available: return "amqp:connection:forced";
    case MqReason::object_in_use: return "amqp:resource-locked";
    case MqReason::q_deleted: return "amqp:resource-deleted";
    case MqReason::selector_syntax_error:
    case MqReason::client_id_in_use:
    case MqReason::md_error: return "amqp:invalid-field";
    case MqReason::backed_out: return "amqp:transaction:rollback";
    case MqReason::uow_not_available: return "amqp:transaction:unknown-id";
    case MqReason::selection_not_available: return "amqp:not-implemented";
    case MqReason::resource_problem: return "amqp:internal-error";
    default: return "amqp:not-allowed";
  }
}

// The code starts the description, and is also the info map's `reason-code`. A rollback's cause is there too.
inline void set_condition(pn_condition_t* condition, const Refusal& refusal, const char* name = nullptr) {
  pn_condition_clear(condition);
  pn_condition_set_name(condition, name == nullptr ? condition_name(refusal.reason) : name);
  pn_condition_set_description(condition, refusal.describe().c_str());
  pn_data_t* info = pn_condition_info(condition);
  if (refusal.cause) {
    pn_data_fill(info, "{sisisS}", "reason-code", static_cast<int>(refusal.reason), "cause-code",
                 static_cast<int>(refusal.cause->reason), "cause", refusal.cause->text.c_str());
  } else if (refusal.reason == MqReason::client_id_in_use) {
    pn_data_fill(info, "{siss}", "reason-code", static_cast<int>(refusal.reason), "invalid-field", "container-id");
  } else {
    pn_data_fill(info, "{si}", "reason-code", static_cast<int>(refusal.reason));
  }
}

}  // namespace tpmon::gateway
