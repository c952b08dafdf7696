#pragma once

// The error codes that tpmon raises or tells apart. The SQL has them by the same names.

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.hpp"

namespace tpmon {

struct Sqlstate {
  std::string_view name;
  const char* code;
  Reason reason = Reason::refused;
};

constexpr auto sqlstates = std::to_array<Sqlstate>({
    {"unknown_name", "TP001", Reason::unknown_queue},
    {"queue_full", "TP002", Reason::queue_full},
    {"write_inhibited", "TP003", Reason::write_inhibited},
    {"too_long", "TP004", Reason::too_long},
    {"read_stopped", "TP005", Reason::read_stopped},
    {"in_use", "TP006"},
    {"bad_argument", "TP007", Reason::usage},
    {"not_allowed", "TP008"},
    {"job_conflict", "TP009"},
    {"unknown_target", "TP010"},
    {"wrong_kind", "TP011"},
    {"not_empty", "TP012"},
    {"no_route", "TP013"},
    {"no_transmission_queue", "TP014"},
    {"in_doubt", "TP015"},
    {"too_long_for_channel", "TP016"},
    {"subscribing_inhibited", "TP017"},
    {"durability_refused", "TP018"},
    {"multicast_only", "TP019"},
    {"bad_topic", "TP020", Reason::usage},
    {"subscription_exists", "TP021"},
    {"needs_force", "TP022"},
    {"superseded", "TP023"},
    {"job_cancelled", "TP024"},
    {"overtaken", "TP025"},
    {"rejected", "TP100"},
    {"retry_later", "TP101"},
    {"message_gone", "TP102"},
    {"hold_key", "TP103"},
    {"transaction_ended", "TP104"},
    {"write_report", "TP200"},  // A notice that names the queue which a service is putting to.
    {"undo_block", "TP201"},    // Raised only to be caught.
    // PostgreSQL's own.
    {"not_authorized", "42501"},
    {"out_of_date", "40001", Reason::contention},
    {"deadlock", "40P01", Reason::contention},
    {"lock_timeout", "55P03", Reason::not_yet},
    {"unknown_cursor", "34000"},
    {"admin_shutdown", "57P01", Reason::unreachable},
    {"crash_shutdown", "57P02", Reason::unreachable},
    {"cannot_connect_now", "57P03", Reason::unreachable},
    {"read_only", "25006", Reason::unreachable},  // It is no longer the primary.
    {"disk_full", "53100", Reason::storage},
    {"io_error", "58030", Reason::storage},
    {"data_corrupted", "XX001", Reason::storage},
    {"index_corrupted", "XX002", Reason::storage},
    {"cancelled", "57014", Reason::failed},
    {"not_in_repertoire", "22021", Reason::failed},
    {"untranslatable", "22P05", Reason::failed},
    {"invalid_parameter", "22023", Reason::failed},
    {"not_supported", "0A000", Reason::failed},
    {"type_mismatch", "42804", Reason::failed},
    {"unknown_statement", "26000", Reason::failed},
    {"transaction_failed", "25P02", Reason::failed},
    {"idle_in_transaction", "25P03", Reason::failed},
});

// A name that is not there fails to compile.
consteval const char* sqlstate_of(std::string_view name) {
  return std::ranges::find(sqlstates, name, &Sqlstate::name)->code;
}

inline Reason reason_for_sqlstate(std::string_view code) {
  const auto* known = std::ranges::find_if(sqlstates, [&](const Sqlstate& each) { return code == each.code; });
  if (known != sqlstates.end()) return known->reason;
  return code.starts_with("TP") ? Reason::refused : Reason::failed;
}

}  // namespace tpmon
