#include "monitor/channel/dispatcher.hpp"

#include <algorithm>

namespace tpmon::channel {

Dispatcher::~Dispatcher() {
  if (feed_ != FeedId{}) store_.close_feed(feed_);
}

void Dispatcher::add(Consumer& consumer) {
  if (feed_ == FeedId{}) {
    feed_ = store_.open_feed(queue_, browsing_, [weak = weak_from_this()](Answer answer) {
      if (const auto self = weak.lock()) self->take(std::move(answer));
    });
  }
  consumers_.push_back(&consumer);
}

void Dispatcher::remove(Consumer& consumer) {
  std::erase(consumers_, &consumer);
  pump();
}

void Dispatcher::pump(bool afresh) {
  constexpr int most_at_once = 1'000;
  const std::shared_ptr<Dispatcher> self = shared_from_this();
  while (!ready_.empty()) {
    const auto next = std::ranges::find_if(
        consumers_, [](const Consumer* each) { return each->credit() > 0 && each->has_room(); });
    if (next == consumers_.end()) break;
    Consumer* consumer = *next;
    consumers_.erase(next);
    consumers_.push_back(consumer);
    Parcel parcel = std::move(ready_.front());
    ready_.pop_front();
    consumer->deliver(self, std::move(parcel));
  }

  Request request;
  bool any_credit = false;
  for (const Consumer* consumer : consumers_) {
    any_credit = any_credit || consumer->credit() > 0;
    if (consumer->has_room()) request.most = std::min(most_at_once, request.most + consumer->credit());
    request.at_once = request.at_once || consumer->drains(*this);
  }
  if (!any_credit) give_back();
  if (afresh) asked_ = false;
  if (!ready_.empty() || request.most == 0 || asked_) return;
  asked_ = true;
  request.ticket = ++ticket_;
  store_.ask(feed_, request);
}

// A browser keeps what it has read, since its feed cannot go back.
void Dispatcher::give_back() {
  if (browsing_ || ready_.empty()) return;
  Work work;
  for (const Parcel& parcel : std::exchange(ready_, {}))
    work.settlements.push_back(settlement(parcel.seq, Settlement::Kind::released));
  store_.commit(std::move(work));
}

void Dispatcher::take(Answer answer) {
  const bool latest = asked_ && answer.ticket == ticket_;
  if (latest) asked_ = false;
  for (Consumer* consumer : std::deque(consumers_)) {
    if (answer.refusal) {
      consumer->cut_off(*answer.refusal);
    } else if (latest && answer.parcels.empty() && ready_.empty() && consumer->drains(*this)) {
      consumer->dry(*this);
    }
  }
  std::ranges::move(answer.parcels, std::back_inserter(ready_));
  pump();
}

std::shared_ptr<Dispatcher> Dispatchers::find(Store& store, const dbq::OpenQueue& queue, bool browsing) {
  if (browsing) return std::make_shared<Dispatcher>(store, queue, true);
  if (const auto known = by_queue_.find(queue.id); known != by_queue_.end()) return known->second.lock();
  const std::shared_ptr<Dispatcher> made(new Dispatcher(store, queue, false), [this](const Dispatcher* ended) {
    by_queue_.erase(ended->queue().id);
    delete ended;
  });
  by_queue_[queue.id] = made;
  return made;
}

}  // namespace tpmon::channel
