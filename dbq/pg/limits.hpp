#pragma once

// The numbers and names that both the C++ and the SQL need. The SQL has them from here.

#include <cstddef>
#include <string_view>

namespace tpmon::dbq {

constexpr std::size_t longest_body_bytes = std::size_t{8} << 20;
// Of a key, a dedup id or a correlation id.
constexpr std::size_t longest_id_bytes = 1024;
// As JSON. What a channel's client sends is bounded in AMQP's form, of which a byte can take many in JSON.
constexpr std::size_t longest_properties_bytes = std::size_t{64} << 10;
constexpr std::size_t longest_sent_properties_bytes = std::size_t{2} << 20;
// Of calls from one service to another.
constexpr std::size_t deepest_call = 16;

constexpr int first_temporary_id = 1'000'000'000;
// Queues share sleep flags, so that any number of idle queues fits in PostgreSQL's lock table.
constexpr int sleep_slots = 1024;
// The first half of the key of the advisory lock that an apply holds.
constexpr int apply_lock = 1'953'525'000;

// A temporary topic is this and 32 hex digits.
constexpr std::string_view temporary_topic_prefix = "TEMP/TMP";
constexpr const char* command_queue = "SYSTEM.ADMIN.COMMAND.QUEUE";

}  // namespace tpmon::dbq
