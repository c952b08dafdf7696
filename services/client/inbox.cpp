#include "services/client/inbox.hpp"

#include <fmt/core.h>

#include <utility>

namespace tpmon::client {
namespace {

constexpr std::size_t most_bytes = 64 << 20;

std::size_t weight(const Message& message) {
  std::size_t bytes = sizeof message;
  for (const std::string* text : {&message.body, &message.key, &message.dedup, &message.id, &message.correlation_id,
                                  &message.reply_to, &message.format, &message.topic, &message.sender})
    bytes += text->size();
  for (const auto& [name, value] : message.properties) bytes += 100 + name.size() + value.size();
  return bytes;
}

}  // namespace

void Inbox::push(Item item) {
  if (items_.empty()) bell.ring();
  if (const auto* message = std::get_if<Message>(&item.content)) {
    bytes_ += weight(*message);
    counts_.from_connection += message->by_multicast ? 0 : 1;
  }
  items_.push_back(std::move(item));
}

void Inbox::add(Item item) {
  const std::lock_guard lock(mutex_);
  push(std::move(item));
}

void Inbox::hear(Message message) {
  const std::lock_guard lock(mutex_);
  if (bytes_ > most_bytes) return push_loss(1, "this subscriber is 64 MiB behind");
  ++counts_.heard;
  push({std::move(message)});
}

void Inbox::lose(std::uint64_t count, const char* why) {
  const std::lock_guard lock(mutex_);
  push_loss(count, why);
}

void Inbox::push_loss(std::uint64_t count, const char* why) {
  counts_.lost += count;
  if (const Loss* last = items_.empty() ? nullptr : std::get_if<Loss>(&items_.back().content);
      last != nullptr && last->count > 0) {
    count += last->count;
    items_.pop_back();
  }
  push({Loss(count, fmt::format("publications lost: {}; {}", count, why))});
}

std::optional<Inbox::Item> Inbox::take() {
  const std::lock_guard lock(mutex_);
  if (items_.empty()) return std::nullopt;
  std::optional<Item> item = std::move(items_.front());
  items_.pop_front();
  if (const auto* message = std::get_if<Message>(&item->content)) {
    bytes_ -= weight(*message);
    counts_.from_connection -= message->by_multicast ? 0 : 1;
  }
  return item;
}

std::vector<pn_delivery_t*> Inbox::take_deliveries() {
  const std::lock_guard lock(mutex_);
  std::vector<pn_delivery_t*> deliveries;
  bytes_ = counts_.from_connection = 0;
  for (Item& item : std::exchange(items_, {}))
    item.delivery == nullptr ? push(std::move(item)) : deliveries.push_back(item.delivery);
  return deliveries;
}

Inbox::Counts Inbox::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace tpmon::client
