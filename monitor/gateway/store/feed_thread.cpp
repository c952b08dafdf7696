#include "monitor/gateway/store/feed_thread.hpp"

#include "dbq/membership/liveness.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

void FeedThread::submit(net::Task job) {
  const std::lock_guard lock(mutex_);
  // After the present handler, so that all that one read brought goes together.
  if (jobs_.empty()) loop_.post([this] { bell_.ring(); });
  jobs_.push_back(std::move(job));
}

FeedId FeedThread::open_feed(const Demand& demand, std::function<void(const Answer&)> answered) {
  const FeedId id{++feeds_made_};
  submit([=, this, answered = std::move(answered)] {
    connect();
    Holding* holding =
        demand.browsing ? nullptr : &holdings_.try_emplace(demand.queue.id, demand.queue.id).first->second;
    feeds_.emplace(id, Supply{std::make_unique<Feed>(demand, holding), answered});
  });
  return id;
}

void FeedThread::ask(FeedId feed, const Request& request) {
  submit([=, this] { feeds_.at(feed).feed->ask(request); });
}

void FeedThread::settled(FeedId feed, dbq::Seq seq, bool is_gone) {
  submit([=, this] { feeds_.at(feed).feed->settled(seq, is_gone); });
}

void FeedThread::close_feed(FeedId feed) {
  submit([=, this] {
    Holding* holding = feeds_.at(feed).feed->holding();
    feeds_.erase(feed);
    if (holding == nullptr || !holding->feeds.empty()) return;
    const dbq::QueueId queue = holding->queue;
    release(*holding);
    wakeups_->forget(queue);
    holdings_.erase(queue);
  });
}

void FeedThread::then(net::Task done) {
  submit([this, done = std::move(done)]() mutable { callbacks_.push_back(std::move(done)); });
}

Clock::duration FeedThread::silence() const {
  const std::lock_guard lock(mutex_);
  return watch_ ? watch_->silence() : Clock::duration(0);
}

void FeedThread::connect() {
  if (pipeline_) return;
  // On a lease, so that a frozen gateway loses its reservations and its flags.
  dbq::Connection connection = worker::connect(home_, application_ + " feeds");
  dbq::put_on_lease(connection);
  connection.set_patience(std::nullopt);
  listener_.emplace(worker::connect(home_, application_ + " listener"));
  // Longer, since this one is idle while the other waits.
  dbq::put_on_lease(*listener_, 2 * patience);
  wakeups_.emplace(*listener_);
  const std::lock_guard lock(mutex_);
  watch_ = connection.watch();
  pipeline_.emplace(std::move(connection));
  sweep_due_ = Clock::now();
}

void FeedThread::run() {
  while (true) {
    do_jobs();
    Clock::time_point next = Clock::time_point::max();
    if (pipeline_) {
      if (Clock::now() >= sweep_due_) sweep();
      read_feeds();
      listen();
      next = std::min(sweep_due_, wakeups_->next_poll());
      for (const auto& [id, supply] : feeds_) next = std::min(next, supply.feed->due());
    }
    bell_.wait(listener_ ? listener_->socket() : -1, next);
  }
}

void FeedThread::do_jobs() {
  std::vector<net::Task> jobs;
  {
    const std::lock_guard lock(mutex_);
    jobs.swap(jobs_);
  }
  for (const net::Task& job : jobs) job();
  if (callbacks_.empty()) return;
  for (auto& [queue, holding] : holdings_) release(holding);
  if (pipeline_) pipeline_->flush();
  for (net::Task& callback : std::exchange(callbacks_, {})) loop_.post(std::move(callback));
}

void FeedThread::read_feeds() {
  const Clock::time_point now = Clock::now();
  for (auto& [id, supply] : feeds_) {
    Feed& feed = *supply.feed;
    Holding* holding = feed.holding();
    if (feed.due() <= now) {
      const bool was_reserved = holding != nullptr && holding->is_reserved;
      auto answer = feed.read(*pipeline_, reservations_ < limits::queues_reserved);
      if (holding != nullptr && holding->is_reserved && !was_reserved) ++reservations_;
      if (answer) {
        loop_.post([answered = supply.answered, answer = std::move(*answer)] { answered(answer); });
      } else if (feed.waits_for_a_put()) {
        wakeups_->found_empty(holding->queue, feed.take_worked(), holding->clear_through());
      }
    }
    if (holding != nullptr) release(*holding);
  }
  pipeline_->flush();
}

// Gives up the queue's reservation if nothing is out.
void FeedThread::release(Holding& holding) {
  if (!holding.is_reserved || !holding.out.empty()) return;
  dbq::queue_release(*pipeline_, holding.queue);
  holding.is_reserved = false;
  --reservations_;
}

void FeedThread::wake(dbq::QueueId queue) {
  if (const auto found = holdings_.find(queue); found != holdings_.end()) found->second.wake();
}

void FeedThread::listen() {
  const auto waits = [&](dbq::QueueId queue) {
    return holdings_.contains(queue) && holdings_.at(queue).waits_for_a_put();
  };
  for (const dbq::QueueId queue : wakeups_->poll(waits)) wake(queue);
  // Last, because any statement may bring notifications that the socket would then not show.
  for (auto news = wakeups_->news(); news.catalog_changed || !news.put_to.empty(); news = wakeups_->news()) {
    for (const dbq::QueueId queue : news.put_to) wake(queue);
    wakeups_->rouse(news.put_to);
    for (auto& [queue, holding] : holdings_) {
      if (news.catalog_changed && !dbq::is_temporary(queue)) holding.wake();
    }
  }
}

// It backs up the notifications, and renews both leases.
void FeedThread::sweep() {
  std::vector<dbq::QueueId> waiting;
  for (const auto& [queue, holding] : holdings_) {
    if (holding.waits_for_a_put()) waiting.push_back(queue);
  }
  for (const auto& [queue, drawn] : dbq::last_drawn(*listener_, waiting)) {
    if (holdings_.at(queue).clear_through() != drawn) wake(queue);
  }
  wakeups_->check_borrowed_flags();
  listener_->script("");
  pipeline_->connection().script("");
  sweep_due_ = Clock::now() + std::chrono::seconds(1);
}

}  // namespace tpmon::gateway
