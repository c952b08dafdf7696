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
  if (entry.crew() == Crew::processes) ++ready_for_processes_;
  if (entry.isolation == CrashIsolation::from_all) ++neighbours(*entry.plan, *entry.pool).wanting_solitude;
}

// From the run queue or from its rest.
void Scheduler::withdraw(Entry& entry) {
  if (entry.state == State::resting || entry.state == State::dozing) resting_.erase({entry.due, &entry});
  if (entry.state == State::ready) {
    entry.pool->ready.erase({entry.isolation, entry.place});
    if (entry.pool->ready.empty()) active_.erase(entry.pool);
    if (entry.isolation == CrashIsolation::from_all) --neighbours(*entry.plan, *entry.pool).wanting_solitude;
    --ready_;
    if (entry.crew() == Crew::processes) --ready_for_processes_;
    space_.notify_all();
  }
  if (entry.state != State::running) entry.state = State::idle;
}

Scheduler::Entry* Scheduler::Queue::sleeper() {
  if (std::ranges::count(lanes, State::ready, &Entry::state) > 0) return nullptr;
  const auto found = std::ranges::find_if(lanes, &Entry::wakes_for_a_put);
  return found == lanes.end() ? nullptr : &*found;
}

void Scheduler::set_plan(const LaneKey& key, const std::shared_ptr<const Plan>& plan) {
  const std::lock_guard lock(mutex_);
  if (!plan && !queues_.contains(key)) return;
  Queue& queue = queues_[key];
  queue.stuck_at.reset();
  const int lanes = plan ? plan->lanes : 0;
  while (std::ssize(queue.lanes) < lanes) queue.lanes.emplace_back(key, queue);
  for (int place = 0; Entry & entry : queue.lanes) {
    withdraw(entry);
    entry.plan = place++ < lanes ? plan : nullptr;
    entry.waits_for.reset();
    entry.lane.interrupted = true;
  }
  for (Entry& entry : queue.lanes) {
    if (!entry.plan) continue;
    entry.pool = &pools_[{plan->queue.group, plan->queue.service.name}];
    entry.pool->most_running = plan->queue.service.most_transactions().value_or(INT32_MAX);
    entry.woken = true;
    // A new plan's first read does not wait for room: the catalog bounds these, and they start in order of
    // priority. The first lane wakes the others if it has work for them, but not one that has kept its deal.
    if (entry.state == State::idle && (queue.sleeper() != nullptr || entry.lane.memory.deal)) make_ready(entry);
  }
  call(Crew::services);
  call(Crew::processes);
}

std::size_t Scheduler::wake(std::size_t home, const std::vector<dbq::QueueId>& queues) {
  std::unique_lock lock(mutex_);
  std::size_t left = 0;
  for (const dbq::QueueId id : queues) {
    const auto found = queues_.find({home, id});
    if (found == queues_.end()) continue;
    Queue& queue = found->second;
    // Once one has waited in vain, the others do not wait again.
    const auto patience = left == 0 ? patience_ : std::chrono::milliseconds(0);
    if (!space_.wait_for(lock, patience, [&] { return queue.sleeper() == nullptr || ready_ < room_; })) {
      queue.unsure = true;
      ++left;
    } else if (Entry* sleeper = queue.sleeper()) {
      rouse(*sleeper);
    } else {
      for (Entry& entry : queue.lanes) entry.woken = true;
    }
  }
  return left;
}

void Scheduler::rouse(Entry& entry) {
  withdraw(entry);
  make_ready(entry);
  call(entry.crew());
}

void Scheduler::wake_another(const Turn& turn) {
  const std::lock_guard lock(mutex_);
  if (Entry* sleeper = turn.entry_.queue.sleeper()) rouse(*sleeper);
}

std::vector<dbq::QueueId> Scheduler::unsure_lanes(std::size_t home) {
  const std::lock_guard lock(mutex_);
  std::vector<dbq::QueueId> queues;
  for (auto& [key, queue] : queues_) {
    if (key.first == home && queue.unsure && queue.sleeper() != nullptr) queues.push_back(key.second);
  }
  return queues;
}

dbq::Starved Scheduler::starved_lanes(std::size_t home, Clock::duration patience) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point long_ago = Clock::now() - patience;
  dbq::Starved starved;
  for (const auto& [key, queue] : queues_) {
    if (key.first != home) continue;
    const auto awaits_process = [&](const Entry& entry) {
      return entry.lane.awaits_process_since.load() <= long_ago;
    };
    const auto is_free = [&](const Entry& entry) { return entry.plan && !awaits_process(entry); };
    if (std::ranges::any_of(queue.lanes, awaits_process) && std::ranges::none_of(queue.lanes, is_free))
      starved[key.second] = dbq::WaitsFor::process;
    if (std::ranges::count(queue.lanes, State::running, &Entry::state) > 0) continue;
    for (const Entry& entry : queue.lanes) {
      if (entry.waits_for) starved[key.second] = *entry.waits_for;
      if (entry.state == State::ready && entry.ready_since <= long_ago)
        starved[key.second] = obstacle(entry).value_or(dbq::WaitsFor::thread);
    }
  }
  return starved;
}

// What would keep a free thread from running the lane.
std::optional<dbq::WaitsFor> Scheduler::obstacle(const Entry& entry) {
  if (entry.pool->running >= entry.pool->most_running) return dbq::WaitsFor::max_transactions;
  if (exclusive_running_ != nullptr && entry.is_exclusive()) return dbq::WaitsFor::cobol;
  const Neighbours& others = neighbours(*entry.plan, *entry.pool);
  const bool isolation_fits =
      entry.isolation == CrashIsolation::from_all
          ? others.running == 0
          : others.wanting_solitude == 0 && others.strictest_running != CrashIsolation::from_all &&
                (entry.isolation == CrashIsolation::none || others.strictest_running == CrashIsolation::none);
  return isolation_fits ? std::nullopt : std::optional(dbq::WaitsFor::suspect);
}

// Within a service, the best placed. Between services, the one that has waited longest.
Scheduler::Entry* Scheduler::choose(Crew crew) {
  Entry* chosen = nullptr;
  for (Pool* pool : active_) {
    for (const CrashIsolation isolation :
         {CrashIsolation::none, CrashIsolation::from_suspects, CrashIsolation::from_all}) {
      const auto first = pool->ready.lower_bound({isolation, {}});
      if (first == pool->ready.end() || first->second->crew() != crew || obstacle(*first->second)) continue;
      if (chosen == nullptr || first->second->place.second < chosen->place.second) chosen = first->second;
    }
  }
  return chosen;
}

std::optional<Scheduler::Turn> Scheduler::begin_turn(Crew crew) {
  std::condition_variable& work = work_.at(static_cast<std::size_t>(crew));
  std::unique_lock lock(mutex_);
  while (!closed_) {
    while (!resting_.empty() && resting_.begin()->first <= Clock::now()) {
      Entry& rested = *resting_.begin()->second;
      withdraw(rested);
      make_ready(rested);
      if (rested.crew() != crew) call(rested.crew());
    }
    if (Entry* entry = choose(crew)) {
      withdraw(*entry);
      entry->state = State::running;
      entry->woken = false;
      entry->lane.interrupted = false;
      ++entry->pool->running;
      ++running_;
      Neighbours& others = neighbours(*entry->plan, *entry->pool);
      ++others.running;
      others.strictest_running = std::max(others.strictest_running, entry->isolation);
      if (entry->is_exclusive()) exclusive_running_ = entry;
      // Another thread must take over the rest of the work, and the watch on the clock.
      if (ready_for(crew) > 0 || !resting_.empty()) call(crew);
      return Turn(*entry, progress_);
    }
    if (resting_.empty()) {
      work.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions): the loop looks again.
    } else {
      work.wait_until(lock, Clock::time_point(resting_.begin()->first));
    }
  }
  return std::nullopt;
}

bool Scheduler::make_exclusive(const Turn& turn) {
  const std::lock_guard lock(mutex_);
  turn.pool_.calls_exclusive = true;
  if (exclusive_running_ == nullptr) exclusive_running_ = &turn.entry_;
  return exclusive_running_ == &turn.entry_;
}

bool Scheduler::should_yield(const Turn& turn) {
  // A change of lanes costs a round trip and a read, so lanes that wait only for a thread get one this often.
  constexpr std::chrono::milliseconds slice{10};
  constexpr std::chrono::milliseconds slice_within_service{40};
  if (turn.lane.interrupted || turn.isolation != CrashIsolation::none) return true;
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  if (!resting_.empty() && resting_.begin()->first + slice <= now) return true;
  const auto& siblings = turn.pool_.ready;
  const int rank = turn.entry_.place.first;
  const int best_waiting = siblings.empty() ? INT32_MAX : siblings.begin()->first.second.first;
  if (best_waiting < rank || (best_waiting == rank && turn.pool_.running >= turn.pool_.most_running)) return true;
  if (best_waiting == rank && now - turn.started >= slice_within_service) return true;
  const std::size_t equals = best_waiting == rank ? siblings.size() : 0;
  const bool is_wanted = neighbours(*turn.plan, turn.pool_).wanting_solitude > 0 ||
                         (!turn.plan->processes && ready_for(Crew::services) > equals);
  return is_wanted && now - turn.started >= slice;
}

void Scheduler::end_turn(const Turn& turn, const TurnEnd& end) {
  const std::lock_guard lock(mutex_);
  Entry& entry = turn.entry_;
  --turn.pool_.running;
  --running_;
  Neighbours& left = neighbours(*turn.plan, turn.pool_);
  --left.running;
  if (turn.isolation != CrashIsolation::none) left.strictest_running = CrashIsolation::none;
  if (exclusive_running_ == &entry) exclusive_running_ = nullptr;

  const LaneMemory& memory = entry.lane.memory;
  entry.state = State::idle;
  entry.isolation = end.isolation;
  const bool idle = end.next == TurnEnd::Next::idle;
  entry.queue.unsure = idle && !end.empty_through;
  // What an idle lane found holds only until another lane has looked.
  for (Entry& other : entry.queue.lanes) {
    if (other.state != State::resting) other.waits_for.reset();
  }
  entry.waits_for = end.waits_for;
  if (!memory.blocked) entry.queue.stuck_at.reset();
  if (memory.blocked && (end.worked || idle)) entry.queue.stuck_at = turn.progress_;
  // This turn may have been what kept the other crew waiting, or its lane may be theirs now.
  const Crew others = turn.plan->processes ? Crew::services : Crew::processes;
  if (ready_for(others) > 0 || entry.plan != turn.plan) call(others);
  if (!entry.plan) return;

  const bool replanned = entry.plan != turn.plan;
  if (replanned || end.next == TurnEnd::Next::ready || (idle && entry.woken)) {
    make_ready(entry);
  } else if (end.next == TurnEnd::Next::rest || (idle && end.delay.count() > 0)) {
    entry.state = idle ? State::dozing : State::resting;
    entry.due = Clock::now() + end.delay;
    resting_.emplace(entry.due, &entry);
  }
}

void Scheduler::sit_out(std::chrono::milliseconds pause) {
  std::unique_lock lock(mutex_);
  call(Crew::services);
  closing_.wait_for(lock, pause, [&] { return closed_; });
}

void Scheduler::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (auto& [key, queue] : queues_) {
    for (Entry& entry : queue.lanes) entry.lane.interrupted = true;
  }
  for (std::condition_variable& work : work_) work.notify_all();
  closing_.notify_all();
}

bool Scheduler::quiet() {
  const std::lock_guard lock(mutex_);
  return running_ == 0 && ready_ == 0;
}

bool Scheduler::stuck(const LaneKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(key);
  return found != queues_.end() && found->second.stuck_at == progress_.load();
}

}  // namespace tpmon::worker
