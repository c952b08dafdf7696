#include "monitor/gateway/clients/database_thread.hpp"

#include "dbq/membership/liveness.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

void DatabaseThread::submit(Job job) {
  const std::lock_guard lock(mutex_);
  // After the present handler, so that all that one read brought goes together.
  if (jobs_.empty()) loop_.post([this] { bell_.ring(); });
  jobs_.push_back(std::move(job));
}

void DatabaseThread::call(std::function<void(dbq::Connection&)> work,
                          std::function<void(const std::optional<Error>&)> done) {
  submit(Step{[this, work = std::move(work), done = std::move(done)]() mutable {
    connect();
    std::optional<Error> failure;
    try {
      work(pipeline_->connection());
    } catch (const Error& error) {
      if (error.reason() == Reason::unreachable) throw;
      failure = error;
    }
    callbacks_.emplace_back([done = std::move(done), failure] { done(failure); });
  }});
}

void DatabaseThread::then(net::Task done) {
  submit(Step{[this, done = std::move(done)]() mutable {
    // So that a client which has seen its link close finds the queue free.
    if (pipeline_) pipeline_->flush();
    callbacks_.push_back(std::move(done));
  }});
}

FeedId DatabaseThread::open_feed(const dbq::OpenQueue& queue, bool browsing,
                                 std::function<void(const Answer&)> answered) {
  const FeedId id{++feeds_made_};
  submit(Step{[=, this, answered = std::move(answered)] {
    Supply& supply = feeds_.emplace(id, Supply{Feed(queue.id, queue.name, browsing), answered}).first->second;
    if (!browsing) takers_[queue.id] = &supply.feed;
  }});
  return id;
}

void DatabaseThread::ask(FeedId feed, const Request& request) {
  submit(Step{[=, this] { feeds_.at(feed).feed.ask(request); }, false});
}

void DatabaseThread::close_feed(FeedId feed) {
  submit(Step{[=, this] {
    Feed& closed = feeds_.at(feed).feed;
    closed.release(*pipeline_, true);
    if (!closed.browsing()) {
      takers_.erase(closed.queue());
      wakeups_->forget(closed.queue());
    }
    feeds_.erase(feed);
  }});
}

Clock::duration DatabaseThread::silence() const {
  const std::lock_guard lock(mutex_);
  return watch_ ? watch_->silence() : Clock::duration(0);
}

void DatabaseThread::connect() {
  if (pipeline_) return;
  // On a lease, so that a frozen gateway loses its reservations and its flags.
  dbq::Connection connection = worker::connect(home_, application_ + " store");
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

void DatabaseThread::run() {
  while (true) {
    do_jobs();
    Clock::time_point next = Clock::time_point::max();
    if (pipeline_) {
      if (Clock::now() >= sweep_due_) sweep();
      read_feeds();
      listen();
      next = std::min(sweep_due_, wakeups_->next_poll());
      for (const auto& [id, supply] : feeds_) next = std::min(next, supply.feed.due());
    }
    bell_.wait(listener_ ? listener_->socket() : -1, next);
  }
}

void DatabaseThread::do_jobs() {
  constexpr std::size_t most_bytes = 32 << 20;
  constexpr std::size_t most_works = 5'000;
  std::vector<Job> jobs;
  {
    const std::lock_guard lock(mutex_);
    jobs.swap(jobs_);
  }
  std::size_t bytes = 0;
  for (Job& job : jobs) {
    if (auto* step = std::get_if<Step>(&job)) {
      if (step->follows_work) commit_batch();
      step->task();
      continue;
    }
    if (batch_.empty()) bytes = 0;
    for (const dbq::Sent& sent : batch_.emplace_back(std::move(std::get<Work>(job))).puts) bytes += sent.bytes();
    if (bytes >= most_bytes || batch_.size() >= most_works) commit_batch();
  }
  commit_batch();
  hand_back();
}

void DatabaseThread::commit_batch() {
  if (batch_.empty()) return;
  connect();
  commit_all(*pipeline_, batch_);
  for (Work& work : batch_) {
    // A transaction's owner settles its messages again. Any other would be left out for ever.
    if (work.refusal && !work.is_transaction && !work.settlements.empty())
      throw Error(Reason::failed, "cannot settle a message: " + work.refusal->text);
    if (!work.refusal) {
      for (const Settlement& settlement : work.settlements) feeds_.at(settlement.feed).feed.settled(settlement);
    }
    if (work.done)
      callbacks_.emplace_back(
          [done = std::exchange(work.done, nullptr), refusal = work.refusal] { done(refusal); });
  }
  batch_.clear();
  hand_back();
  if (Clock::now() >= sweep_due_) sweep();
}

void DatabaseThread::read_feeds() {
  auto reservations = static_cast<std::size_t>(
      std::ranges::count_if(takers_, [](const auto& each) { return each.second->reserved(); }));
  const Clock::time_point now = Clock::now();
  for (auto& [id, supply] : feeds_) {
    Feed& feed = supply.feed;
    reservations -= feed.reserved() ? 1 : 0;
    if (feed.due() <= now) {
      if (auto answer = feed.read(*pipeline_, reservations < limits::queues_reserved)) {
        callbacks_.emplace_back([answered = supply.answered, answer = std::move(*answer)]() { answered(answer); });
        hand_back();
      } else if (feed.waits_for_a_put()) {
        wakeups_->found_empty(feed.queue(), feed.take_worked(), feed.clear_through());
      }
    }
    feed.release(*pipeline_, false);
    reservations += feed.reserved() ? 1 : 0;
  }
  pipeline_->flush();
}

void DatabaseThread::wake(dbq::QueueId queue) {
  if (const auto taker = takers_.find(queue); taker != takers_.end()) taker->second->wake();
}

void DatabaseThread::listen() {
  const auto waits = [&](dbq::QueueId queue) {
    return takers_.contains(queue) && takers_.at(queue)->waits_for_a_put();
  };
  for (const dbq::QueueId queue : wakeups_->poll(waits)) wake(queue);
  // Last, because any statement may bring notifications that the socket would then not show.
  for (auto news = wakeups_->news(); news.catalog_changed || !news.put_to.empty(); news = wakeups_->news()) {
    for (const dbq::QueueId queue : news.put_to) wake(queue);
    wakeups_->rouse(news.put_to);
    for (const auto& [queue, feed] : takers_) {
      if (news.catalog_changed && !dbq::is_temporary(queue)) feed->wake();
    }
  }
}

// It backs up the notifications, and renews both leases.
void DatabaseThread::sweep() {
  std::vector<dbq::QueueId> waiting;
  for (const auto& [queue, feed] : takers_) {
    if (feed->waits_for_a_put()) waiting.push_back(queue);
  }
  for (const auto& [queue, drawn] : dbq::last_drawn(*listener_, waiting)) {
    if (takers_.at(queue)->clear_through() != drawn) wake(queue);
  }
  wakeups_->check_borrowed_flags();
  listener_->script("");
  pipeline_->connection().script("");
  sweep_due_ = Clock::now() + std::chrono::seconds(1);
}

void DatabaseThread::hand_back() {
  if (callbacks_.empty()) return;
  loop_.post([callbacks = std::exchange(callbacks_, {})] {
    for (const net::Task& callback : callbacks) callback();
  });
}

}  // namespace tpmon::gateway
