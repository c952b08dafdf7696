#include "monitor/worker/scheduler.hpp"

#include <algorithm>

namespace tpmon::worker {

Scheduler::Turn::Turn(Entry& entry, std::uint64_t progress)
    : lane(entry.lane),
      plan(entry.plan),
      isolation(entry.isolation),
      entry_(entry),
      pool_(*entry.pool),
      progress_(progress) {}

void Scheduler::make_ready(Entry& entry) {
  const bool ranked = entry.plan->queue.service.order == definitions::Order::priority;
  entry.state = State::ready;
  entry.ready_since = Clock::now();
  entry.place = {ranked ? entry.plan->queue.priority : 0, ++arrivals_};
  entry.pool->ready.emplace(std::pair(entry.isolation, entry.place), &entry);
  active_.insert(entry.pool);
  ++ready_;
  if (entry.isolation == CrashIsolation::from_all) ++wanting_solitude_;
}

// From the run queue or from its rest.
void Scheduler::withdraw(Entry& entry) {
  if (entry.state == State::resting) resting_.erase({entry.due, &entry});
  if (entry.state == State::ready) {
    entry.pool->ready.erase({entry.isolation, entry.place});
    if (entry.pool->ready.empty()) active_.erase(entry.pool);
    if (entry.isolation == CrashIsolation::from_all) --wanting_solitude_;
    --ready_;
    space_.notify_all();
  }
  if (entry.state != State::running) entry.state = State::idle;
}

void Scheduler::set_plan(const LaneKey& key, std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  if (!plan && !entries_.contains(key)) return;
  Entry& entry = entries_.try_emplace(key, key).first->second;
  withdraw(entry);
  entry.plan = std::move(plan);
  entry.lane.interrupted = true;
  entry.stuck_at.reset();
  if (!entry.plan) return;
  const dbq::QueueEntry& queue = entry.plan->queue;
  entry.pool = &pools_[{queue.group, queue.service.name}];
  entry.pool->most_running = queue.service.max_transactions.value_or(INT32_MAX);
  entry.woken = true;
  // A new plan's first read does not wait for room: the catalog bounds these, and they start in order of priority.
  if (entry.state == State::idle) make_ready(entry);
  work_.notify_one();
}

std::size_t Scheduler::wake(std::size_t home, const std::vector<dbq::QueueId>& queues) {
  std::unique_lock lock(mutex_);
  std::size_t left = 0;
  for (const dbq::QueueId queue : queues) {
    const auto found = entries_.find({home, queue});
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    const auto needs_entry = [&] { return entry.plan && entry.state == State::idle; };
    // Once one has waited in vain, the others do not wait again.
    const auto patience = left == 0 ? patience_ : std::chrono::milliseconds(0);
    if (!space_.wait_for(lock, patience, [&] { return !needs_entry() || ready_ < room_; })) {
      entry.unsure = true;
      ++left;
      continue;
    }
    entry.woken = true;
    if (needs_entry()) {
      make_ready(entry);
      work_.notify_one();
    }
  }
  return left;
}

std::vector<dbq::QueueId> Scheduler::unsure_lanes(std::size_t home) {
  const std::lock_guard lock(mutex_);
  std::vector<dbq::QueueId> queues;
  for (const auto& [key, entry] : entries_) {
    if (key.first == home && entry.plan && entry.state == State::idle && entry.unsure) queues.push_back(key.second);
  }
  return queues;
}

dbq::Starved Scheduler::starved_lanes(std::size_t home, Clock::duration patience) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point long_ago = Clock::now() - patience;
  dbq::Starved starved;
  for (const Pool* pool : active_) {
    for (const auto& [place, entry] : pool->ready) {
      if (entry->lane.home == home && entry->ready_since <= long_ago)
        starved[entry->lane.id] = obstacle(*entry).value_or(dbq::WaitsFor::thread);
    }
  }
  return starved;
}

// What would keep a free thread from running the lane.
std::optional<dbq::WaitsFor> Scheduler::obstacle(const Entry& entry) const {
  if (entry.pool->running >= entry.pool->most_running) return dbq::WaitsFor::max_transactions;
  if (exclusive_running_ && entry.plan->service->exclusive()) return dbq::WaitsFor::cobol;
  const bool isolation_fits =
      entry.isolation == CrashIsolation::from_all
          ? running_ == 0
          : wanting_solitude_ == 0 && strictest_running_ != CrashIsolation::from_all &&
                (entry.isolation == CrashIsolation::none || strictest_running_ == CrashIsolation::none);
  return isolation_fits ? std::nullopt : std::optional(dbq::WaitsFor::suspect);
}

// Within a service, the best placed. Between services, the one that has waited longest.
Scheduler::Entry* Scheduler::choose() {
  Entry* chosen = nullptr;
  for (Pool* pool : active_) {
    for (const CrashIsolation isolation :
         {CrashIsolation::none, CrashIsolation::from_suspects, CrashIsolation::from_all}) {
      const auto first = pool->ready.lower_bound({isolation, {}});
      if (first == pool->ready.end() || obstacle(*first->second)) continue;
      if (chosen == nullptr || first->second->place.second < chosen->place.second) chosen = first->second;
    }
  }
  return chosen;
}

std::optional<Scheduler::Turn> Scheduler::begin_turn() {
  std::unique_lock lock(mutex_);
  while (!closed_) {
    while (!resting_.empty() && resting_.begin()->first <= Clock::now()) {
      Entry& rested = *resting_.begin()->second;
      withdraw(rested);
      make_ready(rested);
    }
    if (Entry* entry = choose()) {
      withdraw(*entry);
      entry->state = State::running;
      entry->woken = false;
      entry->lane.interrupted = false;
      ++entry->pool->running;
      ++running_;
      strictest_running_ = std::max(strictest_running_, entry->isolation);
      exclusive_running_ = exclusive_running_ || entry->plan->service->exclusive();
      // Another thread must take over the rest of the work, and the watch on the clock.
      if (ready_ > 0 || !resting_.empty()) work_.notify_one();
      return Turn(*entry, progress_);
    }
    if (resting_.empty()) {
      work_.wait(lock);
    } else {
      work_.wait_until(lock, Clock::time_point(resting_.begin()->first));
    }
  }
  return std::nullopt;
}

bool Scheduler::should_yield(const Turn& turn) {
  // Between different services a thread changes lanes only this often, since a change costs a round trip.
  constexpr std::chrono::milliseconds slice{10};
  if (turn.lane.interrupted || turn.isolation != CrashIsolation::none) return true;
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  if (!resting_.empty() && resting_.begin()->first + slice <= now) return true;
  const auto& siblings = turn.pool_.ready;
  if (!siblings.empty() && siblings.begin()->first.second.first <= turn.entry_.place.first) return true;
  return ready_ > 0 && now - turn.started >= slice;
}

void Scheduler::end_turn(const Turn& turn, const TurnEnd& end) {
  const std::lock_guard lock(mutex_);
  Entry& entry = turn.entry_;
  --turn.pool_.running;
  --running_;
  if (turn.isolation != CrashIsolation::none) strictest_running_ = CrashIsolation::none;
  if (turn.plan->service->exclusive()) exclusive_running_ = false;

  const LaneMemory& memory = entry.lane.memory;
  entry.state = State::idle;
  entry.isolation = end.isolation;
  entry.unsure = end.next == TurnEnd::Next::idle && memory.floor && memory.floor->has_gaps();
  if (!memory.blocked) entry.stuck_at.reset();
  if (memory.blocked && end.worked) entry.stuck_at = turn.progress_;
  if (!entry.plan) return;

  const bool replanned = entry.plan != turn.plan;
  if (replanned || end.next == TurnEnd::Next::ready || (end.next == TurnEnd::Next::idle && entry.woken)) {
    make_ready(entry);
  } else if (end.next == TurnEnd::Next::rest) {
    entry.state = State::resting;
    entry.due = Clock::now() + end.delay;
    resting_.emplace(entry.due, &entry);
  }
}

void Scheduler::sit_out(std::chrono::milliseconds pause) {
  std::unique_lock lock(mutex_);
  work_.notify_one();
  closing_.wait_for(lock, pause, [&] { return closed_; });
}

void Scheduler::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (auto& [key, entry] : entries_) entry.lane.interrupted = true;
  work_.notify_all();
  closing_.notify_all();
}

bool Scheduler::quiet() {
  const std::lock_guard lock(mutex_);
  return running_ == 0 && ready_ == 0;
}

bool Scheduler::stuck(const LaneKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.stuck_at == progress_.load();
}

}  // namespace tpmon::worker
