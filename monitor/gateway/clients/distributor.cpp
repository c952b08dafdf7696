#include "monitor/gateway/clients/distributor.hpp"

#include <algorithm>

namespace tpmon::gateway {

Distributor::~Distributor() {
  if (feed_ != FeedId{}) feeds_.close_feed(feed_);
}

void Distributor::add(Consumer& consumer) {
  if (feed_ == FeedId{}) {
    feed_ = feeds_.open_feed(demand_, [weak = weak_from_this()](const Answer& answer) {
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

void Distributor::settled(dbq::Seq seq, bool is_gone) {
  feeds_.settled(feed_, seq, is_gone);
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
  if (parcel != answer.parcels.end()) overtaken_ = ticket_;
  for (; parcel != answer.parcels.end(); ++parcel) settled(parcel->seq, false);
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

std::shared_ptr<Distributor> Distributors::find(Feeds& feeds, const Demand& demand) {
  if (demand.browsing) return std::make_shared<Distributor>(feeds, demand);
  const std::pair key(demand.queue.id, demand.selector.predicate);
  if (const auto known = takers_.find(key); known != takers_.end()) return known->second.lock();
  std::shared_ptr<Distributor> made(new Distributor(feeds, demand), [this, key](const Distributor* ended) {
    takers_.erase(key);
    delete ended;
  });
  takers_[key] = made;
  return made;
}

bool Distributors::has_receivers(dbq::QueueId queue) const {
  for (auto each = takers_.lower_bound({queue, ""}); each != takers_.end() && each->first.first == queue; ++each) {
    if (each->second.lock()->has_consumers()) return true;
  }
  return false;
}

}  // namespace tpmon::gateway
