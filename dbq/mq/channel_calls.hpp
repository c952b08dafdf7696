#pragma once

// The statements that a gateway runs for its clients.

#include <optional>
#include <span>

#include "base/amqp/addresses.hpp"
#include "dbq/queue/reader.hpp"
#include "definitions/selector/selector.hpp"

namespace tpmon::dbq {

struct OpenQueue {
  QueueId id{};
  std::string name;
  bool exclusive = false;
  std::string paused;  // Why it may not be read now.
  bool by_key = false;
};
// The queues behind an address; none for a model. `access` is put, get or browse. Throws if the user may not.
std::vector<OpenQueue> open_address(Connection& connection, const std::string& user, const std::string& address,
                                    const std::string& access);
// Returns the new queue's name.
std::string make_dynamic_queue(Connection& connection, const std::string& prefix, const std::string& model,
                               const std::string& user, MonitorId gateway);
// Drops it, unless other links share its subscription.
void leave_temporary_queue(Connection& connection, QueueId queue);

// A connection that must be alone in having its container id.
struct SoleContainer {
  std::string id;
  MonitorId gateway{};
  unsigned connection = 0;
};
// Returns false if another has it.
bool claim_container(Connection& connection, const SoleContainer& container);
void release_container(Connection& connection, const SoleContainer& container);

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

// Where a selective receiver stands on a queue.
struct Selection {
  selector::Selector selector;
  std::string unseen = "{[1,)}";  // Numbers, as SQL's int8multirange.
  std::vector<Seq> returned;      // Others have given these back since it passed them.
  bool saw_all = false;
  std::optional<Seq> clear_through;
  std::int64_t revision = 0;  // The queue's.
};
// Looks at some more of the messages, and returns the numbers of those that match.
std::vector<Seq> select_next(Connection& connection, QueueId queue, Selection& selection);

// A message from a client. An empty text is none.
struct Sent {
  std::string address;
  std::string body;
  std::string envelope;
  std::string key;
  std::string dedup;
  std::string correlation_id;
  std::string reply_to;
  Timing timing;  // It has no delay if it has a due time.
  std::string properties;
  std::string labels;
  bool is_call = false;

  [[nodiscard]] std::size_t bytes() const {
    return body.size() + envelope.size() + properties.size() + labels.size();
  }
  [[nodiscard]] Message message(const std::string& user) const {
    return {.body = body,
            .key = text_or_null(key),
            .dedup = text_or_null(dedup),
            .correlation_id = text_or_null(correlation_id),
            .reply_to = text_or_null(reply_to),
            .sender = user.c_str(),
            .envelope = envelope,
            .properties = text_or_null(properties),
            .labels = text_or_null(labels)};
  }
  [[nodiscard]] bool is_inquiry() const { return address.starts_with(inquiry_scheme); }
  [[nodiscard]] bool is_publication() const {
    return address.starts_with(topic_scheme) || address.starts_with(multicast_scheme);
  }
  // Whether one statement can put both.
  [[nodiscard]] bool goes_with(const Sent& other) const {
    return address == other.address && reply_to == other.reply_to && timing == other.timing &&
           key.empty() == other.key.empty() && !is_call && !other.is_call && !is_inquiry();
  }
};
struct Author {
  std::string user;
  std::string container;
};
// For a publication, `fan_out` gets how many subscriptions fit.
void queue_put_sent(Pipeline& pipeline, const Author& author, std::span<const Sent* const> run, Result* fan_out);
// The numbers are ascending. With `every_one`, a message that has gone meanwhile fails the transaction.
void queue_acknowledge(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, bool every_one);
// `how` and `annotations` are as dbq_store.back_out() takes them.
void queue_back_out(Pipeline& pipeline, QueueId queue, std::span<const Seq> seqs, const std::string& error,
                    const char* how, const std::string& annotations);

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
