#include "services/client/publisher.hpp"

#include <algorithm>

#include "base/amqp/addresses.hpp"
#include "services/client/codec.hpp"

namespace tpmon::client {
namespace {

// Well within the usual MAXHANDS.
constexpr std::size_t most_beacons = 128;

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

Publisher::Publisher(Line& line, bool may_multicast) : line_(line), may_multicast_(may_multicast) {
  const Line::Lock lock = line_.lock();
  line_.attachments.insert(&poster_);
}

Publisher::~Publisher() {
  const Line::Lock lock = line_.lock();
  while (!topics_.empty()) close(topics_.front());
  line_.attachments.erase(&poster_);
}

// An id makes it safe to send again when the connection is lost before the answer.
Poster::Batch Publisher::batch_for(const std::string& address, std::span<const Message> messages) {
  Poster::Batch batch;
  for (Message message : messages) {
    if (message.dedup.empty() && line_.settings.reconnect.count() > 0) message.dedup = line_.unique_name();
    message.put_at = std::chrono::system_clock::now();
    batch.push_back(encode(address, message));
  }
  return batch;
}

void Publisher::put(const std::string& queue, std::span<const Message> messages, const Committing& committing) {
  Line::Lock lock = line_.lock();
  poster_.send(lock, batch_for(queue, messages), committing);
}

void Publisher::close(
    std::string topic) {  // NOLINT(performance-unnecessary-value-param): it may be the one erased.
  Beacon& beacon = beacons_.at(topic);
  try {
    line_.attempt([&](Wire& wire) { beacon.close(wire); });
  } catch (const Refused&) {
    // Its link has gone already.
  }
  line_.attachments.erase(&beacon);
  beacons_.erase(topic);
  std::erase(topics_, topic);
}

Beacon& Publisher::beacon_of(Line::Lock& lock, const std::string& topic) {
  if (beacons_.contains(topic) && beacons_.at(topic).refusal) close(topic);
  const bool is_new = !beacons_.contains(topic);
  if (is_new) {
    if (topics_.size() == most_beacons) close(topics_.front());
    line_.attachments.insert(&beacons_.try_emplace(topic, line_, line_.unique_name(), topic, true).first->second);
    topics_.push_back(topic);
  }
  Beacon& beacon = beacons_.at(topic);
  const auto refresh = [&](Wire& wire) {
    wire.idle(-1, {});
    beacon.serve(wire);
  };
  // Only multicast that was allowed before goes on while the line is down.
  beacon.terms ? void(line_.attempt(refresh)) : line_.insist(lock, refresh);
  if (beacon.refusal) throw Refused(*beacon.refusal);
  return beacon;
}

multicast::Transmitter& Publisher::transmitter_for(const multicast::Group& group) {
  const auto found = std::ranges::find(transmitters_, group, &multicast::Transmitter::group);
  if (found != transmitters_.end()) return *found;
  // One that no topic uses any more would offer its history again if its group came back.
  transmitters_.remove_if([this](multicast::Transmitter& each) {
    const bool used = std::ranges::any_of(beacons_, [&](const auto& beacon) {
      return beacon.second.terms && beacon.second.terms->group == each.group();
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
  Line::Lock lock = line_.lock();
  Beacon* beacon = may_multicast_ ? &beacon_of(lock, topic) : nullptr;
  if (beacon == nullptr || !beacon->terms) {
    poster_.send(lock, batch_for(topic_scheme + topic, messages), committing);
    return false;
  }
  if (all_or_none)
    throw Refused(MqReason::syncpoint_not_available,
                  "multicast has no transactions; turn it off for this publisher");

  const multicast::Terms terms = *beacon->terms;
  std::vector<std::string> encoded;
  for (const Message& message : messages) {
    if (encoded.emplace_back(encode(topic_scheme + topic, trimmed(message, terms, line_.settings.user))).size() >
        multicast::longest_message)
      throw Refused(MqReason::msg_too_big_for_channel, "a multicast message is longer than 8 MiB");
  }
  multicast::Transmitter& transmitter = transmitter_for(terms.group);
  if (committing) committing();
  // First, so that what a durable subscription refuses reaches nobody.
  if (terms.queued) poster_.copy(lock, batch_for(multicast_scheme + topic, messages));
  beacon->messages += messages.size();
  lock.unlock();
  use(transmitter, [&] { transmitter.send(encoded); });
  return true;
}

void Publisher::flush() {
  for (multicast::Transmitter& each : transmitters_) use(each, [&] { each.flush(); });
  Line::Lock lock = line_.lock();
  poster_.flush(lock);
}

}  // namespace tpmon::client
