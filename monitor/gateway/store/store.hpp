#pragma once

// Shares a few database threads among the clients' backlogs, so that no client's work waits for another's.
//
// Each client's jobs are done in order, and it has at most one commit under way. Small puts and settlements of all
// clients share one. No thread waits long for a lock: the job goes back to its backlog, and is tried again on the
// threads that are kept for those. It all belongs to the loop's thread.

#include <array>
#include <list>
#include <set>

#include "monitor/gateway/store/backlog.hpp"
#include "monitor/gateway/store/feed_thread.hpp"
#include "monitor/gateway/store/store_thread.hpp"

namespace tpmon::gateway {

class Store {
 public:
  Store(net::Loop& loop, FeedThread& feeds, worker::Home home, std::string application)
      : loop_(loop), feeds_(feeds), home_(std::move(home)), application_(std::move(application)) {}

  void add(const std::shared_ptr<Backlog>& backlog, Backlog::Job job);
  // Calls back once all that has been asked for is done, apart from what waits for a lock.
  void after_all(net::Task done);
  // Once a second.
  void tick();

 private:
  struct Commit;
  struct Lane {
    std::size_t most_threads = 0;
    std::size_t threads = 0;
    std::deque<std::shared_ptr<Backlog>> ready;
  };

  Lane& lane(Pace pace) { return lanes_.at(static_cast<std::size_t>(pace)); }
  void engage(const std::shared_ptr<Backlog>& backlog);
  void release(const std::shared_ptr<Backlog>& backlog);
  void dispatch();
  void pass_markers();
  void start_threads();
  StoreThread* free_thread();
  void run(StoreThread& thread, Pace pace, int lock_waits, StoreThread::Task task);
  void start_call(StoreThread& thread, Pace pace);
  void start_commit(StoreThread& thread, Pace pace);
  void finish_commit(Commit& commit, const std::optional<Error>& failure, bool began);
  static void note_lock(Backlog& backlog, bool was_met);

  net::Loop& loop_;
  FeedThread& feeds_;
  const worker::Home home_;
  const std::string application_;
  std::array<Lane, 5> lanes_{{{0}, {1}, {3}, {2}, {2}}};  // By pace.
  std::list<StoreThread> threads_;
  std::set<std::shared_ptr<Backlog>> engaged_;
  worker::Outage outage_{application_};
  bool dispatch_is_due_ = false;
};

}  // namespace tpmon::gateway
