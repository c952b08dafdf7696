#include "monitor/gateway/clients/distributor.hpp"

#include <algorithm>

namespace tpmon::gateway {

Distributor::~Distributor() {
  if (feed_ != FeedId{}) feeds_.close_feed(feed_);
}

void Distributor::add(Consumer& consumer) {
  if (feed_ == FeedId{}) {
    feed_ = feeds_.open_feed(queue_, browsing_, [weak = weak_from_this()](const Answer& answer) {
      if (const auto self = weak.lock()) self->take(answer);
    });
  }
  consumers_.push_back(&consumer);
}

void Distributor::remove(Consumer& consumer) {
  std::erase(consumers_, &consumer);
}

void Distributor::pump(bool afresh) {
  constexpr int most_at_once = 1'000;
  Request request;
  for (const Consumer* consumer : consumers_) {
    if (consumer->has_room()) request.most = std::min(most_at_once, request.most + consumer->credit());
    request.at_once = request.at_once || consumer->drains(*this);
  }
  if (afresh) asked_ = false;
  if (request.most == 0 || asked_) return;
  asked_ = true;
  request.ticket = ++ticket_;
  feeds_.ask(feed_, request);
}

bool Distributor::hand_out(const Parcel& parcel) {
  const auto next =
      std::ranges::find_if(consumers_, [](const Consumer* each) { return each->credit() > 0 && each->has_room(); });
  if (next == consumers_.end()) return false;
  Consumer* consumer = *next;
  consumers_.erase(next);
  consumers_.push_back(consumer);
  consumer->deliver(shared_from_this(), parcel);
  return true;
}

void Distributor::take(const Answer& answer) {
  auto parcel = answer.parcels.begin();
  while (answer.ticket > overtaken_ && parcel != answer.parcels.end() && hand_out(*parcel)) ++parcel;
  const bool latest = asked_ && answer.ticket == ticket_;
  const bool is_dry = latest && answer.parcels.empty() && answer.ticket > overtaken_;
  if (parcel != answer.parcels.end()) {
    Work back;
    for (; parcel != answer.parcels.end(); ++parcel)
      back.settlements.push_back(settlement(parcel->seq, Settlement::Kind::released));
    feeds_.commit(std::move(back));
    overtaken_ = ticket_;
  }
  if (latest) asked_ = false;
  for (Consumer* consumer : std::deque(consumers_)) {
    if (answer.refusal) {
      consumer->cut_off(*answer.refusal);
    } else if (is_dry && consumer->drains(*this)) {
      consumer->dry(*this);
    }
  }
  pump();
}

std::shared_ptr<Distributor> Distributors::find(Feeds& feeds, const dbq::OpenQueue& queue, bool browsing) {
  if (browsing) return std::make_shared<Distributor>(feeds, queue, true);
  if (const auto known = by_queue_.find(queue.id); known != by_queue_.end()) return known->second.lock();
  std::shared_ptr<Distributor> made(new Distributor(feeds, queue, false), [this](const Distributor* ended) {
    by_queue_.erase(ended->queue().id);
    delete ended;
  });
  by_queue_[queue.id] = made;
  return made;
}

}  // namespace tpmon::gateway
