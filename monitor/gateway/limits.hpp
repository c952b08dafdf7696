#pragma once

// What one client, and all of them together, may take of a gateway. docs/limits.md states each.

#include <chrono>
#include <cstddef>

namespace tpmon::gateway::limits {

constexpr std::size_t connections = 10'000;
constexpr std::size_t unadmitted_connections = 2'000;
constexpr std::chrono::seconds time_to_be_admitted{10};

// Those on frames and values are in base/amqp/encoding.hpp.
constexpr std::size_t bytes_beside_a_body = 64 << 10;
// Between queue managers. A sender fills half of it, or sends one message.
constexpr std::size_t batch_bytes = 32 << 20;

constexpr int sessions = 256;
constexpr std::size_t open_transactions = 64;
constexpr std::size_t temporary_queues = 10'000;
// Each takes an entry of PostgreSQL's lock table.
constexpr std::size_t queues_reserved = 2'000;

constexpr int sender_credit = 1'000;
constexpr std::size_t unsettled_on_a_link = 10'000;
// Past these, a client only waits: its socket is not read, or it is sent no more.
constexpr std::size_t bytes_awaiting_commit = 8 << 20;
// Past the first, each client has only the second.
constexpr std::size_t bytes_awaiting_commit_in_all = 32 << 20;
constexpr std::size_t bytes_always_awaiting_commit = 256 << 10;
constexpr std::size_t bytes_unsent_on_a_link = 1 << 20;
constexpr std::size_t bytes_unsent_to_a_client = 16 << 20;
// In unfinished messages and open transactions.
constexpr std::size_t bytes_held_for_a_client = 64 << 20;
constexpr std::size_t bytes_held_in_all = 1 << 30;

}  // namespace tpmon::gateway::limits
