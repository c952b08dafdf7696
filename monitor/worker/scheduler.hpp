#pragma once

// Hands lanes to service threads: a lane to one thread at a time, within each service's limits.
// Any thread may call it.

#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "monitor/worker/lane.hpp"

namespace tpmon::worker {

using LaneKey = std::pair<std::size_t, dbq::QueueId>;

// The service threads run code. Those that only wait for a service's processes are as many as its lanes need.
enum class Crew { services, processes };

class Scheduler {
  struct Entry;
  struct Pool;
  struct Queue;

 public:
  class Turn {
   public:
    Lane& lane;
    const std::shared_ptr<const Plan> plan;
    const CrashIsolation isolation;
    const Clock::time_point started = Clock::now();

   private:
    friend class Scheduler;
    Turn(Entry& entry, std::uint64_t progress);
    Entry& entry_;
    Pool& pool_;
    std::uint64_t progress_;
  };

  // The run queue holds `room` lanes. A wake-up waits `patience` for an entry.
  Scheduler(std::size_t room, std::chrono::milliseconds patience) : room_(room), patience_(patience) {}

  // A null plan takes the queue out of service.
  void set_plan(const LaneKey& key, const std::shared_ptr<const Plan>& plan);
  // Has a lane of each queue read once more. Returns how many found no entry in the run queue and are left for the
  // sweep.
  std::size_t wake(std::size_t home, const std::vector<dbq::QueueId>& queues);
  // Has another lane of the turn's queue look for work, if one is idle.
  void wake_another(const Turn& turn);
  // Those of a home's lanes that no notification may come for: they have gaps, or were left for the sweep.
  std::vector<dbq::QueueId> unsure_lanes(std::size_t home);

  // Those that have been ready for this long, with what each waits for.
  dbq::Starved starved_lanes(std::size_t home, Clock::duration patience);

  // Blocks. Nothing once the scheduler is closed.
  std::optional<Turn> begin_turn(Crew crew = Crew::services);
  // For a service that calls an exclusive one. Returns whether this turn is now exclusive; its later turns are.
  bool make_exclusive(const Turn& turn);
  // Whether the thread should end its turn at the next commit.
  bool should_yield(const Turn& turn);
  void end_turn(const Turn& turn, const TurnEnd& end);
  // Leaves the lanes to the other threads for a while.
  void sit_out(std::chrono::milliseconds pause);

  void close();

  // Rises with each transaction that took a message.
  void note_progress() { ++progress_; }
  [[nodiscard]] std::uint64_t progress() const { return progress_; }
  // Rises with progress, and whenever something may have been put.
  void stir() { ++stirs_; }
  [[nodiscard]] std::uint64_t activity() const { return stirs_ + progress_; }
  // No lane is running or waiting for a thread.
  bool quiet();
  // The lane has failed for a lasting cause since anything last made progress.
  bool stuck(const LaneKey& key);

 private:
  // A lane that rests waits for its time. One that dozes waits for its time or for a put.
  enum class State { idle, ready, running, resting, dozing };
  using Place = std::pair<int, std::uint64_t>;  // Priority, then order of arrival.

  // The lanes that one crash can take down: the worker's, or those of a service that has processes.
  struct Neighbours {
    int running = 0;
    int wanting_solitude = 0;
    CrashIsolation strictest_running = CrashIsolation::none;
  };

  // The lanes of one service.
  struct Pool {
    Neighbours in_processes;
    int most_running = INT32_MAX;
    int running = 0;
    bool calls_exclusive = false;
    std::map<std::pair<CrashIsolation, Place>, Entry*> ready;
  };

  struct Entry {
    Entry(const LaneKey& key, Queue& its_queue) : lane(key.first, key.second), queue(its_queue) {}
    [[nodiscard]] bool is_exclusive() const { return plan->is_exclusive() || pool->calls_exclusive; }
    [[nodiscard]] Crew crew() const { return plan->processes ? Crew::processes : Crew::services; }
    [[nodiscard]] bool wakes_for_a_put() const { return plan && (state == State::idle || state == State::dozing); }

    Lane lane;
    Queue& queue;
    std::shared_ptr<const Plan> plan;
    Pool* pool = nullptr;
    State state = State::idle;
    CrashIsolation isolation = CrashIsolation::none;
    Place place;
    Clock::time_point due;
    Clock::time_point ready_since;
    std::optional<dbq::WaitsFor> waits_for;
    bool woken = false;  // While it was running.
  };

  struct Queue {
    // One that a put should wake. Null if none is idle, or one is about to look anyway.
    Entry* sleeper();

    std::deque<Entry> lanes;
    bool unsure = false;
    std::optional<std::uint64_t> stuck_at;
  };

  void make_ready(Entry& entry);
  void rouse(Entry& entry);
  void withdraw(Entry& entry);
  [[nodiscard]] std::optional<dbq::WaitsFor> obstacle(const Entry& entry);
  Neighbours& neighbours(const Plan& plan, Pool& pool) { return plan.processes ? pool.in_processes : in_worker_; }
  Entry* choose(Crew crew);
  void call(Crew crew) { work_.at(static_cast<std::size_t>(crew)).notify_one(); }
  [[nodiscard]] std::size_t ready_for(Crew crew) const {
    return crew == Crew::processes ? ready_for_processes_ : ready_ - ready_for_processes_;
  }

  const std::size_t room_;
  const std::chrono::milliseconds patience_;
  std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<std::uint64_t> stirs_ = 0;

  std::mutex mutex_;
  std::array<std::condition_variable, 2> work_;  // By crew.
  std::condition_variable space_;
  std::condition_variable closing_;
  std::map<LaneKey, Queue> queues_;
  std::map<std::pair<std::string, std::string>, Pool> pools_;
  std::set<Pool*> active_;  // Those with lanes ready.
  std::set<std::pair<Clock::time_point, Entry*>> resting_;
  std::uint64_t arrivals_ = 0;
  std::size_t ready_ = 0;
  std::size_t ready_for_processes_ = 0;
  int running_ = 0;
  Neighbours in_worker_;
  const Entry* exclusive_running_ = nullptr;
  bool closed_ = false;
};

}  // namespace tpmon::worker
