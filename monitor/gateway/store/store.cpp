#include "monitor/gateway/store/store.hpp"

#include <algorithm>

#include "base/sqlstates.hpp"
#include "monitor/gateway/store/committer.hpp"

namespace tpmon::gateway {
namespace {

// What one commit may hold, past its last work.
constexpr Room room_in_a_commit{2'000, 2 << 20};
// Long enough for a lock that is held through another's commit.
constexpr std::chrono::milliseconds usual_lock_wait{20};

Refusal unknown_outcome(const Error& error) {
  return {MqReason::connection_broken, std::string("the monitor has lost its database: ") + error.what()};
}

}  // namespace

struct Store::Commit {
  std::vector<Work> works;
  std::vector<std::pair<std::shared_ptr<Backlog>, std::size_t>> shares;  // Each backlog, and where its works end.
  std::optional<std::size_t> fan_out;
};

void Store::add(const std::shared_ptr<Backlog>& backlog, Backlog::Job job) {
  backlog->jobs.push_back(std::move(job));
  if (backlog->is_engaged) return;
  engaged_.insert(backlog);
  engage(backlog);
  // After the present handler, so that all that one read brought goes together.
  if (!std::exchange(dispatch_is_due_, true)) loop_.post([this] { dispatch(); });
}

void Store::after_all(net::Task done) {
  const std::shared_ptr<void> last_one_out(nullptr, [this, done = std::move(done)](void*) { feeds_.then(done); });
  for (const auto& backlog : engaged_) {
    if (backlog->lock_waits == 0) backlog->jobs.emplace_back(Marker{[last_one_out] {}, true});
  }
}

void Store::tick() {
  for (StoreThread& thread : threads_) thread.cut_if_silent(FeedThread::patience);
  dispatch();
}

void Store::engage(const std::shared_ptr<Backlog>& backlog) {
  backlog->is_engaged = true;
  lane(backlog->pace()).ready.push_back(backlog);
}

void Store::release(const std::shared_ptr<Backlog>& backlog) {
  if (!backlog->jobs.empty()) return engage(backlog);
  backlog->is_engaged = false;
  engaged_.erase(backlog);
}

void Store::dispatch() {
  dispatch_is_due_ = false;
  pass_markers();
  start_threads();
}

// A receiver's marker also waits for the feeds, so that a client which has seen its link close finds the queue
// free.
void Store::pass_markers() {
  for (auto& ready = lane(Pace::marker).ready; !ready.empty(); ready.pop_front()) {
    const auto backlog = ready.front();
    const auto pass = [this, backlog] {
      const Marker marker = std::get<Marker>(std::move(backlog->jobs.front()));
      backlog->jobs.pop_front();
      marker.reached();
      release(backlog);
    };
    if (!backlog->receives) {
      pass();
    } else {
      feeds_.then([this, pass] {
        pass();
        dispatch();
      });
    }
  }
}

void Store::start_threads() {
  for (const Pace pace : {Pace::shared, Pace::small, Pace::large, Pace::waiting}) {
    while (!lane(pace).ready.empty() && lane(pace).threads < lane(pace).most_threads) {
      StoreThread* thread = free_thread();
      if (thread == nullptr) return;
      std::holds_alternative<Call>(lane(pace).ready.front()->jobs.front()) ? start_call(*thread, pace)
                                                                           : start_commit(*thread, pace);
    }
  }
}

// While the server takes no more connections, the clients share those that there are.
StoreThread* Store::free_thread() {
  StoreThread* unconnected = nullptr;
  for (StoreThread& thread : threads_) {
    if (thread.is_busy()) continue;
    if (thread.is_connected()) return &thread;
    if (unconnected == nullptr) unconnected = &thread;
  }
  if (std::ranges::any_of(threads_, &StoreThread::is_resting)) return nullptr;
  return unconnected != nullptr
             ? unconnected
             : &threads_.emplace_back(loop_, home_, application_ + " store", threads_.size() < 2);
}

// Each wait for a lock is longer than the last, unless others are waiting for the thread.
void Store::run(StoreThread& thread, Pace pace, int lock_waits, StoreThread::Task task) {
  const auto others = pace == Pace::waiting ? std::ssize(lane(pace).ready) : 0;
  task.lock_timeout =
      std::max(usual_lock_wait / 4, usual_lock_wait * (1 << std::min(lock_waits, 5)) / (1 + others));
  task.done = [this, pace, done = std::move(task.done)](const std::optional<Error>& failure, bool began) {
    --lane(pace).threads;
    failure ? void(outage_.note(*failure)) : outage_.over();
    done(failure, began);
  };
  ++lane(pace).threads;
  thread.run(std::move(task));
}

void Store::start_call(StoreThread& thread, Pace pace) {
  const auto backlog = lane(pace).ready.front();
  lane(pace).ready.pop_front();
  const auto call = std::make_shared<Call>(std::get<Call>(std::move(backlog->jobs.front())));
  backlog->jobs.pop_front();
  const auto refusal = std::make_shared<std::optional<Error>>();
  const auto work = [call, refusal](dbq::Pipeline& pipeline) {
    try {
      call->work(pipeline.connection());
    } catch (const Error& error) {
      if (error.reason() == Reason::unreachable) throw;
      *refusal = error;
    }
  };
  const auto done = [this, backlog, call, refusal](const std::optional<Error>& failure, bool began) {
    const bool met_lock = *refusal && (*refusal)->sqlstate() == sqlstate_of("lock_timeout");
    note_lock(*backlog, met_lock);
    if (met_lock || (failure && (!began || call->tidies))) {
      backlog->jobs.emplace_front(std::move(*call));
    } else {
      if (failure) backlog->on_broken(backlog->broken.emplace(unknown_outcome(*failure)));
      std::exchange(*call, {}).done(failure ? failure : *refusal);
    }
    release(backlog);
    dispatch();
  };
  run(thread, pace, backlog->lock_waits, {.work = work, .done = done});
}

// Those that are ready get equal shares of a shared commit.
void Store::start_commit(StoreThread& thread, Pace pace) {
  auto& ready = lane(pace).ready;
  const int lock_waits = ready.front()->lock_waits;
  const std::size_t sharers = pace == Pace::shared ? ready.size() : 1;
  const auto commit = std::make_shared<Commit>();
  for (Room used;
       commit->shares.size() < sharers && used.rows < room_in_a_commit.rows && used.bytes < room_in_a_commit.bytes;
       ready.pop_front()) {
    const Room taken = ready.front()->take_works(
        commit->works, {room_in_a_commit.rows / sharers, room_in_a_commit.bytes / sharers});
    used = {used.rows + taken.rows, used.bytes + taken.bytes};
    commit->shares.emplace_back(ready.front(), commit->works.size());
  }
  run(thread, pace, lock_waits,
      {.work = [commit](dbq::Pipeline& pipeline) { commit->fan_out = commit_all(pipeline, commit->works); },
       .done = [this, commit](const std::optional<Error>& failure,
                              bool began) { finish_commit(*commit, failure, began); }});
}

void Store::finish_commit(Commit& commit, const std::optional<Error>& failure, bool began) {
  std::vector<Work> finished;
  finished.reserve(commit.works.size());
  std::size_t start = 0;
  for (const auto& [backlog, end] : commit.shares) {
    const std::span<Work> own = std::span(commit.works).subspan(start, end - start);
    start = end;
    // Those that are to be tried again are its last.
    const auto again = !began ? own.begin() : failure ? own.end() : std::ranges::find(own, true, &Work::met_lock);
    note_lock(*backlog, began && again != own.end());
    for (auto work = own.end(); work != again;) {
      (--work)->met_lock = false;
      work->refusal.reset();
      backlog->jobs.emplace_front(std::move(*work));
    }
    if (failure && began) {
      backlog->on_broken(backlog->broken.emplace(unknown_outcome(*failure)));
      for (Work& work : own) work.refusal = backlog->broken;
    }
    std::move(own.begin(), again, std::back_inserter(finished));
    backlog->fan_out = commit.fan_out.value_or(backlog->fan_out);
    release(backlog);
  }
  // The next commit runs while these are answered.
  start_threads();
  for (const Work& work : std::exchange(finished, {})) work.done(work);
  dispatch();
}

void Store::note_lock(Backlog& backlog, bool was_met) {
  backlog.lock_waits = was_met ? backlog.lock_waits + 1 : 0;
  if (!was_met) return;
  std::erase_if(backlog.jobs, [](const Backlog::Job& job) {
    const Marker* marker = std::get_if<Marker>(&job);
    return marker != nullptr && marker->gives_up;
  });
}

}  // namespace tpmon::gateway
