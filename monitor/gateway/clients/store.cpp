#include "monitor/gateway/clients/store.hpp"

#include "dbq/membership/liveness.hpp"
#include "dbq/queue/upkeep.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {

void Store::submit(Job job) {
  const std::lock_guard lock(mutex_);
  // After the present handler, so that all that one read brought goes together.
  if (jobs_.empty()) loop_.post([this] { bell_.ring(); });
  jobs_.push_back(std::move(job));
}

void Store::call(std::function<void(dbq::Connection&)> work,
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

void Store::then(net::Task done) {
  submit(Step{[this, done = std::move(done)]() mutable {
    // So that a client which has seen its link close finds the queue free.
    if (pipeline_) pipeline_->flush();
    callbacks_.push_back(std::move(done));
  }});
}

FeedId Store::open_feed(const dbq::OpenQueue& queue, bool browsing, std::function<void(const Answer&)> answered) {
  const FeedId id{++feeds_made_};
  submit(Step{[=, this, answered = std::move(answered)] {
    Supply& supply = feeds_.emplace(id, Supply{Feed(queue.id, queue.name, browsing), answered}).first->second;
    if (!browsing) takers_[queue.id] = &supply.feed;
  }});
  return id;
}

void Store::ask(FeedId feed, const Request& request) {
  submit(Step{[=, this] { feeds_.at(feed).feed.ask(request); }, false});
}

void Store::close_feed(FeedId feed) {
  submit(Step{[=, this] {
    Feed& closed = feeds_.at(feed).feed;
    closed.unclaim(*pipeline_, true);
    if (!closed.browsing()) {
      takers_.erase(closed.queue());
      wakeups_->forget(closed.queue());
    }
    feeds_.erase(feed);
  }});
}

Clock::duration Store::silence() const {
  const std::lock_guard lock(mutex_);
  return link_ ? link_->silence() : Clock::duration(0);
}

void Store::connect() {
  if (pipeline_) return;
  // On a lease, so that a frozen gateway loses its claims and its flags.
  dbq::Connection connection = worker::connect(site_, application_ + " store");
  dbq::put_on_lease(connection);
  connection.set_patience(std::nullopt);
  listener_.emplace(worker::connect(site_, application_ + " listener"));
  // Longer, since this one is idle while the other waits.
  dbq::put_on_lease(*listener_, 2 * patience);
  wakeups_.emplace(*listener_);
  const std::lock_guard lock(mutex_);
  link_ = connection.link();
  pipeline_.emplace(std::move(connection));
  sweep_due_ = Clock::now();
}

void Store::run() {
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

void Store::do_jobs() {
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
    for (const dbq::Sent& sent : batch_.emplace_back(std::move(std::get<Work>(job))).puts)
      bytes += sent.body.size() + sent.envelope.size();
    if (bytes >= most_bytes || batch_.size() >= most_works) commit_batch();
  }
  commit_batch();
  hand_back();
}

void Store::commit_batch() {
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

void Store::read_feeds() {
  auto claims = static_cast<std::size_t>(
      std::ranges::count_if(takers_, [](const auto& each) { return each.second->claimed(); }));
  const Clock::time_point now = Clock::now();
  for (auto& [id, supply] : feeds_) {
    Feed& feed = supply.feed;
    claims -= feed.claimed() ? 1 : 0;
    if (feed.due() <= now) {
      if (auto answer = feed.read(*pipeline_, claims < limits::queues_claimed)) {
        callbacks_.emplace_back([answered = supply.answered, answer = std::move(*answer)]() { answered(answer); });
        hand_back();
      } else if (feed.waits_for_a_put()) {
        wakeups_->found_empty(feed.queue(), feed.take_worked(), feed.clear_through());
      }
    }
    feed.unclaim(*pipeline_, false);
    claims += feed.claimed() ? 1 : 0;
  }
  pipeline_->flush();
}

void Store::wake(dbq::QueueId queue) {
  if (const auto taker = takers_.find(queue); taker != takers_.end()) taker->second->wake();
}

void Store::listen() {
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
void Store::sweep() {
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

void Store::hand_back() {
  if (callbacks_.empty()) return;
  loop_.post([callbacks = std::exchange(callbacks_, {})] {
    for (const net::Task& callback : callbacks) callback();
  });
}

}  // namespace tpmon::gateway
