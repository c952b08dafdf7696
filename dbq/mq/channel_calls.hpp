#pragma once

// The statements that a gateway runs for its clients.

#include <optional>
#include <span>

#include "base/amqp/addresses.hpp"
#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

struct OpenQueue {
  QueueId id{};
  std::string name;
  bool exclusive = false;
  std::string paused;  // Why it may not be read now.
};
// The queues behind an address; none for a model. `access` is put, get or browse. Throws if the user may not.
std::vector<OpenQueue> open_address(Connection& connection, const std::string& user, const std::string& address,
                                    const std::string& access);
// Returns the new queue's name.
std::string make_dynamic_queue(Connection& connection, const std::string& prefix, const std::string& model,
                               const std::string& user, MonitorId gateway);
void drop_temporary_queue(Connection& connection, QueueId queue);

struct SourceState {
  std::int64_t revision = 0;
  bool stopped = false;
  bool deleted = true;
  bool served = false;  // A monitor reads it.
  bool by_key = false;
};
SourceState source_state(Connection& connection, QueueId queue);

// While a session has a queue for its receivers, no getter and no other gateway takes from it.
void queue_reservation(Pipeline& pipeline, QueueId queue, Result* reserved);
void queue_release(Pipeline& pipeline, QueueId queue);

// A message from a client. An empty text is none.
struct Sent {
  std::string address;
  std::string body;
  std::string envelope;
  std::string key;
  std::string dedup;
  std::string correlation_id;
  std::string reply_to;
  std::optional<std::chrono::milliseconds> expiry;
  std::string properties;
  bool is_call = false;

  [[nodiscard]] std::size_t bytes() const { return body.size() + envelope.size() + properties.size(); }
  [[nodiscard]] Message message(const std::string& user) const {
    return {.body = body,
            .key = text_or_null(key),
            .dedup = text_or_null(dedup),
            .correlation_id = text_or_null(correlation_id),
            .reply_to = text_or_null(reply_to),
            .sender = user.c_str(),
            .envelope = envelope,
            .properties = text_or_null(properties)};
  }
  [[nodiscard]] bool is_inquiry() const { return address.starts_with(inquiry_scheme); }
  // Whether one statement can put both.
  [[nodiscard]] bool goes_with(const Sent& other) const {
    return address == other.address && reply_to == other.reply_to && expiry == other.expiry &&
           key.empty() == other.key.empty() && !is_call && !other.is_call && !is_inquiry();
  }
};
void queue_put_sent(Pipeline& pipeline, const std::string& user, std::span<const Sent* const> run);
// The numbers are ascending. With `every_one`, a message that has gone meanwhile fails the transaction.
void queue_acknowledge(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, bool every_one);
void queue_back_out(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, const std::string& error,
                    bool rejected);

struct RemoteCommand {
  std::string script;
  Principal sender;
  std::optional<std::string> reply_to;
  std::optional<std::string> correlation_id;
  std::optional<std::string> expires_at;
};
// These two run in the caller's transaction.
std::optional<RemoteCommand> take_command(Connection& connection);
void answer_command(Connection& connection, const RemoteCommand& command, const std::string& reply);

}  // namespace tpmon::dbq
