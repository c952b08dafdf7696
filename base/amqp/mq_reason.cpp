#include "base/amqp/mq_reason.hpp"

#include <fmt/core.h>

#include "base/sqlstates.hpp"

namespace tpmon {

const char* name_of(MqReason reason) {
  switch (reason) {
    case MqReason::backed_out: return "MQRC_BACKED_OUT";
    case MqReason::connection_broken: return "MQRC_CONNECTION_BROKEN";
    case MqReason::get_inhibited: return "MQRC_GET_INHIBITED";
    case MqReason::handle_not_available: return "MQRC_HANDLE_NOT_AVAILABLE";
    case MqReason::syncpoint_limit_reached: return "MQRC_SYNCPOINT_LIMIT_REACHED";
    case MqReason::md_error: return "MQRC_MD_ERROR";
    case MqReason::msg_too_big_for_q: return "MQRC_MSG_TOO_BIG_FOR_Q";
    case MqReason::msg_too_big_for_q_mgr: return "MQRC_MSG_TOO_BIG_FOR_Q_MGR";
    case MqReason::no_msg_available: return "MQRC_NO_MSG_AVAILABLE";
    case MqReason::not_authorized: return "MQRC_NOT_AUTHORIZED";
    case MqReason::object_changed: return "MQRC_OBJECT_CHANGED";
    case MqReason::object_in_use: return "MQRC_OBJECT_IN_USE";
    case MqReason::object_type_error: return "MQRC_OBJECT_TYPE_ERROR";
    case MqReason::put_inhibited: return "MQRC_PUT_INHIBITED";
    case MqReason::q_deleted: return "MQRC_Q_DELETED";
    case MqReason::q_full: return "MQRC_Q_FULL";
    case MqReason::q_space_not_available: return "MQRC_Q_SPACE_NOT_AVAILABLE";
    case MqReason::storage_not_available: return "MQRC_STORAGE_NOT_AVAILABLE";
    case MqReason::syncpoint_not_available: return "MQRC_SYNCPOINT_NOT_AVAILABLE";
    case MqReason::unknown_alias_base_q: return "MQRC_UNKNOWN_ALIAS_BASE_Q";
    case MqReason::unknown_object_name: return "MQRC_UNKNOWN_OBJECT_NAME";
    case MqReason::unknown_remote_q_mgr: return "MQRC_UNKNOWN_REMOTE_Q_MGR";
    case MqReason::unknown_xmit_q: return "MQRC_UNKNOWN_XMIT_Q";
    case MqReason::resource_problem: return "MQRC_RESOURCE_PROBLEM";
    case MqReason::client_id_in_use: return "MQRC_CONN_ID_IN_USE";
    case MqReason::q_mgr_quiescing: return "MQRC_Q_MGR_QUIESCING";
    case MqReason::msg_too_big_for_channel: return "MQRC_MSG_TOO_BIG_FOR_CHANNEL";
    case MqReason::uow_not_available: return "MQRC_UOW_NOT_AVAILABLE";
    case MqReason::ssl_initialization_error: return "MQRC_SSL_INITIALIZATION_ERROR";
    case MqReason::ssl_peer_name_mismatch: return "MQRC_SSL_PEER_NAME_MISMATCH";
    case MqReason::topic_string_error: return "MQRC_TOPIC_STRING_ERROR";
    case MqReason::sub_already_exists: return "MQRC_SUB_ALREADY_EXISTS";
    case MqReason::durability_not_allowed: return "MQRC_DURABILITY_NOT_ALLOWED";
    case MqReason::selector_syntax_error: return "MQRC_SELECTOR_SYNTAX_ERROR";
    case MqReason::publication_failure: return "MQRC_PUBLICATION_FAILURE";
    case MqReason::sub_inhibited: return "MQRC_SUB_INHIBITED";
    case MqReason::channel_not_available: return "MQRC_CHANNEL_NOT_AVAILABLE";
    case MqReason::host_not_available: return "MQRC_HOST_NOT_AVAILABLE";
    case MqReason::channel_config_error: return "MQRC_CHANNEL_CONFIG_ERROR";
    case MqReason::unknown_channel_name: return "MQRC_UNKNOWN_CHANNEL_NAME";
    case MqReason::selection_not_available: return "MQRC_SELECTION_NOT_AVAILABLE";
    case MqReason::multicast_only: return "MQRC_MULTICAST_ONLY";
    case MqReason::group_address_error: return "MQRC_GROUP_ADDRESS_ERROR";
    case MqReason::channel_blocked: return "MQRC_CHANNEL_BLOCKED";
    case MqReason::channel_blocked_warning: return "MQRC_CHANNEL_BLOCKED_WARNING";
    case MqReason::cipher_spec_not_suite_b: return "MQRC_CIPHER_SPEC_NOT_SUITE_B";
  }
  return "";
}

std::string Refusal::describe() const {
  return fmt::format("{} {}: {}", static_cast<int>(reason), name_of(reason), text);
}

const std::map<std::string, MqReason>& mq_reasons_by_sqlstate() {
  static const std::map<std::string, MqReason> reasons{
      {sqlstate_of("unknown_name"), MqReason::unknown_object_name},
      {sqlstate_of("queue_full"), MqReason::q_full},
      {sqlstate_of("write_inhibited"), MqReason::put_inhibited},
      {sqlstate_of("too_long"), MqReason::msg_too_big_for_q},
      {sqlstate_of("read_stopped"), MqReason::get_inhibited},
      {sqlstate_of("in_use"), MqReason::object_in_use},
      {sqlstate_of("bad_argument"), MqReason::md_error},
      {sqlstate_of("unknown_target"), MqReason::unknown_alias_base_q},
      {sqlstate_of("wrong_kind"), MqReason::object_type_error},
      {sqlstate_of("no_route"), MqReason::unknown_remote_q_mgr},
      {sqlstate_of("no_transmission_queue"), MqReason::unknown_xmit_q},
      {sqlstate_of("subscribing_inhibited"), MqReason::sub_inhibited},
      {sqlstate_of("durability_refused"), MqReason::durability_not_allowed},
      {sqlstate_of("multicast_only"), MqReason::multicast_only},
      {sqlstate_of("bad_topic"), MqReason::topic_string_error},
      {sqlstate_of("subscription_exists"), MqReason::sub_already_exists},
      {sqlstate_of("message_gone"), MqReason::backed_out},
      {sqlstate_of("not_in_repertoire"), MqReason::md_error},
      {sqlstate_of("untranslatable"), MqReason::md_error},
      {sqlstate_of("not_authorized"), MqReason::not_authorized},
      {sqlstate_of("disk_full"), MqReason::q_space_not_available},
      {sqlstate_of("too_long_for_channel"), MqReason::msg_too_big_for_channel},
  };
  return reasons;
}

Refusal refusal_for(const Error& error) {
  const auto known = mq_reasons_by_sqlstate().find(error.sqlstate());
  return {known == mq_reasons_by_sqlstate().end() ? MqReason::resource_problem : known->second, error.what()};
}

}  // namespace tpmon
