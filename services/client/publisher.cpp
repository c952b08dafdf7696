#include "services/client/publisher.hpp"

#include <algorithm>

#include "base/amqp/addresses.hpp"
#include "services/client/codec.hpp"

namespace tpmon::client {
namespace {

// Well within the usual MAXHANDS.
constexpr std::size_t most_control_links = 128;

// What MCPROP lets through. The rest has MQ's defaults for multicast.
Message trimmed(const Message& whole, const multicast::Terms& terms, const std::string& user) {
  Message message{.body = whole.body, .format = "MQRFH2"};
  if (terms.properties == "ALL") {
    message = whole;
    message.sender = user;
    message.put_at = std::chrono::system_clock::now();
  }
  if (terms.properties != "NONE") {
    message.properties = whole.properties;
    message.dedup = whole.dedup;
  }
  if (terms.properties == "REPLY") {
    message.id = whole.id;
    message.correlation_id = whole.correlation_id;
    message.reply_to = whole.reply_to;
  }
  message.ccsid = terms.ccsid.value_or(message.ccsid);
  message.encoding = terms.encoding.value_or(message.encoding);
  return message;
}

}  // namespace

Publisher::Publisher(ReconnectingConnection& connection, bool may_multicast)
    : connection_(connection), may_multicast_(may_multicast) {
  const ReconnectingConnection::Lock lock = connection_.lock();
  connection_.attachments.insert(&sender_);
}

Publisher::~Publisher() {
  const ReconnectingConnection::Lock lock = connection_.lock();
  while (!topics_.empty()) close(topics_.front());
  connection_.attachments.erase(&sender_);
}

// An id makes it safe to send again when the connection is lost before the answer.
Sender::Batch Publisher::batch_for(const std::string& address, std::span<const Message> messages) {
  Sender::Batch batch;
  for (Message message : messages) {
    if (message.dedup.empty() && connection_.settings.reconnect.count() > 0)
      message.dedup = connection_.unique_name();
    message.put_at = std::chrono::system_clock::now();
    batch.push_back(encode(address, message));
  }
  return batch;
}

void Publisher::put(const std::string& queue, std::span<const Message> messages, const Committing& committing) {
  ReconnectingConnection::Lock lock = connection_.lock();
  sender_.send(lock, batch_for(queue, messages), committing);
}

void Publisher::send_one(const std::string& address, const Message& message, bool is_call) {
  ReconnectingConnection::Lock lock = connection_.lock();
  sender_.send(lock, {encode(address, message, is_call)});
}

void Publisher::close(
    std::string topic) {  // NOLINT(performance-unnecessary-value-param): it may be the one erased.
  MulticastControlLink& control_link = control_links_.at(topic);
  try {
    connection_.attempt([&](AmqpConnection& amqp) { control_link.close(amqp); });
  } catch (const Refused&) {
    // Its link has gone already.
  }
  connection_.attachments.erase(&control_link);
  control_links_.erase(topic);
  std::erase(topics_, topic);
}

MulticastControlLink& Publisher::control_link_of(ReconnectingConnection::Lock& lock, const std::string& topic) {
  if (control_links_.contains(topic) && control_links_.at(topic).refusal) close(topic);
  const bool is_new = !control_links_.contains(topic);
  if (is_new) {
    if (topics_.size() == most_control_links) close(topics_.front());
    connection_.attachments.insert(
        &control_links_.try_emplace(topic, connection_, connection_.unique_name(), topic, true).first->second);
    topics_.push_back(topic);
  }
  MulticastControlLink& control_link = control_links_.at(topic);
  const auto refresh = [&](AmqpConnection& amqp) {
    amqp.idle(-1, {});
    control_link.serve(amqp);
  };
  // Only multicast that was allowed before goes on while the connection is down.
  control_link.terms ? void(connection_.attempt(refresh)) : connection_.insist(lock, refresh);
  if (control_link.refusal) throw Refused(*control_link.refusal);
  return control_link;
}

multicast::Transmitter& Publisher::transmitter_for(const multicast::Group& group) {
  const auto found = std::ranges::find(transmitters_, group, &multicast::Transmitter::group);
  if (found != transmitters_.end()) return *found;
  // One that no topic uses any more would offer its history again if its group came back.
  transmitters_.remove_if([this](multicast::Transmitter& each) {
    const bool used = std::ranges::any_of(control_links_, [&](const auto& control_link) {
      return control_link.second.terms && control_link.second.terms->group == each.group();
    });
    if (!used) each.flush();
    return !used;
  });
  return transmitters_.emplace_back(group);
}

// NORM would go on trying, without a pause.
void Publisher::use(multicast::Transmitter& transmitter, const std::function<void()>& call) {
  try {
    call();
  } catch (const Refused&) {
    transmitters_.remove_if([&](const multicast::Transmitter& each) { return &each == &transmitter; });
    throw;
  }
}

bool Publisher::publish(const std::string& topic, std::span<const Message> messages, bool all_or_none,
                        const Committing& committing) {
  ReconnectingConnection::Lock lock = connection_.lock();
  MulticastControlLink* control_link = may_multicast_ ? &control_link_of(lock, topic) : nullptr;
  if (control_link == nullptr || !control_link->terms) {
    sender_.send(lock, batch_for(topic_scheme + topic, messages), committing);
    return false;
  }
  if (all_or_none)
    throw Refused(MqReason::syncpoint_not_available,
                  "multicast has no transactions; turn it off for this publisher");

  const multicast::Terms terms = *control_link->terms;
  std::vector<std::string> encoded;
  for (const Message& message : messages) {
    if (encoded.emplace_back(encode(topic_scheme + topic, trimmed(message, terms, connection_.settings.user)))
            .size() > multicast::longest_message)
      throw Refused(MqReason::msg_too_big_for_channel, "a multicast message is longer than 8 MiB");
  }
  multicast::Transmitter& transmitter = transmitter_for(terms.group);
  if (committing) committing();
  // First, so that what a durable subscription refuses reaches nobody.
  if (terms.queued) sender_.copy(lock, batch_for(multicast_scheme + topic, messages));
  control_link->messages += messages.size();
  lock.unlock();
  use(transmitter, [&] { transmitter.send(encoded); });
  return true;
}

void Publisher::flush() {
  for (multicast::Transmitter& each : transmitters_) use(each, [&] { each.flush(); });
  ReconnectingConnection::Lock lock = connection_.lock();
  sender_.flush(lock);
}

}  // namespace tpmon::client
