#pragma once

// MQ's reason codes, which a channel gives with each refusal.

#include <map>
#include <memory>
#include <string>

#include "base/error.hpp"

namespace tpmon {

enum class MqReason {
  backed_out = 2003,
  connection_broken = 2009,
  get_inhibited = 2016,
  handle_not_available = 2017,
  syncpoint_limit_reached = 2024,
  md_error = 2026,
  msg_too_big_for_q = 2030,
  msg_too_big_for_q_mgr = 2031,
  no_msg_available = 2033,
  not_authorized = 2035,
  object_changed = 2041,
  object_in_use = 2042,
  object_type_error = 2043,
  put_inhibited = 2051,
  q_deleted = 2052,
  q_full = 2053,
  q_space_not_available = 2056,
  storage_not_available = 2071,
  syncpoint_not_available = 2072,
  unknown_alias_base_q = 2082,
  unknown_object_name = 2085,
  unknown_remote_q_mgr = 2087,
  resource_problem = 2102,
  client_id_in_use = 2160,
  q_mgr_quiescing = 2161,
  unknown_xmit_q = 2196,
  msg_too_big_for_channel = 2218,
  uow_not_available = 2255,
  ssl_initialization_error = 2393,
  ssl_peer_name_mismatch = 2398,
  topic_string_error = 2425,
  sub_already_exists = 2432,
  durability_not_allowed = 2436,
  selector_syntax_error = 2459,
  publication_failure = 2502,
  sub_inhibited = 2503,
  channel_not_available = 2537,
  host_not_available = 2538,
  channel_config_error = 2539,
  unknown_channel_name = 2540,
  selection_not_available = 2551,
  multicast_only = 2560,
  group_address_error = 2563,
  channel_blocked = 2577,
  channel_blocked_warning = 2578,
  cipher_spec_not_suite_b = 2591,
};

// Such as MQRC_NOT_AUTHORIZED.
const char* name_of(MqReason reason);

struct Refusal {
  MqReason reason;
  std::string text;
  std::shared_ptr<const Refusal> cause;  // Of a transaction that was backed out.

  // "2035 MQRC_NOT_AUTHORIZED: text"
  [[nodiscard]] std::string describe() const;
};

// What a channel's other end refused, or why it cannot be reached.
class Refused : public Error {
 public:
  Refused(MqReason its_code, const std::string& text)
      : Refused(its_code, Error(Reason::refused, Refusal{its_code, text}.describe())) {}
  // For a text that has the code already.
  static Refused described(MqReason code, const std::string& text) { return {code, Error(Reason::refused, text)}; }

  // Without the code.
  [[nodiscard]] std::string text() const {
    return std::string(std::string_view(what()).substr(Refusal{code}.describe().size()));
  }

  MqReason code;
  std::shared_ptr<const Refusal> cause;

 private:
  Refused(MqReason its_code, const Error& error) : Error(error), code(its_code) {}
};

const std::map<std::string, MqReason>& mq_reasons_by_sqlstate();
// For an error that the database raised.
Refusal refusal_for(const Error& error);

}  // namespace tpmon
