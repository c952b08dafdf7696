#pragma once

// What a sending channel keeps in its database, and what operators do to that.

#include "dbq/pg/connection.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

enum class SenderChannelId : std::int32_t {};

// The session keeps the channel until it ends. Nothing if another has it, or its definition has moved on.
std::optional<SenderChannelId> acquire_sender(Connection& connection, const std::string& channel, int generation);
// The session keeps the queue until close_transmission().
Source open_transmission(Connection& connection, SenderChannelId sender);
void close_transmission(Connection& connection);

// `details` are added to those that it has.
void set_sender_status(Connection& connection, SenderChannelId sender, const char* status,
                       const std::string& reason, const Json& details);
void halt_sender(Connection& connection, const std::string& channel, int generation, const std::string& reason);

// An empty text is none.
struct Ledger {
  std::string partner;
  std::string partner_identity;
  bool reset = false;
  std::string batch;
  std::string pending;
  std::int64_t messages = 0;
  std::int64_t batches = 0;
};
Ledger read_ledger(Connection& connection, SenderChannelId sender);
// Once the two ends agree. It settles the batch in doubt, of which the partner has `taken`.
void record_agreement(Connection& connection, SenderChannelId sender, const std::string& partner,
                      const std::string& identity, int taken);

struct Consignment {
  std::string batch;
  std::string headers;
};
// Puts the messages in doubt, and has the reader pass its first `passed` and commit.
Consignment consign(QueueReader& reader, SenderChannelId sender, std::span<const Message> messages,
                    std::size_t passed);
void settle(Connection& connection, SenderChannelId sender, int taken);

// As a JSON array.
Json clusters_of(Connection& connection, const std::string& channel);
void learn_cluster_queues(Connection& connection, SenderChannelId sender, std::string_view queues);

// The rest are for commands, in their transaction. They throw while the channel is in use.
// The number of messages in doubt.
int await_idle_sender(Connection& connection, const std::string& channel);
void reset_sender(Connection& connection, const std::string& channel, std::int64_t next_number);
// Removes the messages in doubt up to that one of the channel's count, and returns how many.
int resolve_sender(Connection& connection, const std::string& channel, std::int64_t delivered_through);
void forget_sender_status(Connection& connection, const std::string& channel);

// With MQSC's keywords.
Json sender_status(Connection& connection, const std::string& channel);
Json cluster_queues(Connection& connection);

}  // namespace tpmon::dbq
