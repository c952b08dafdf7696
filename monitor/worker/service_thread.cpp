#include "monitor/worker/service_thread.hpp"

#include <thread>

#include "dbq/membership/liveness.hpp"
#include "monitor/worker/crash.hpp"
#include "monitor/worker/turn.hpp"

namespace tpmon::worker {
namespace {

// A thread's connection to one home, made on first use.
struct Session {
  std::shared_ptr<dbq::Pipeline> pipeline;
  ServerMark server;
  std::string pool;           // Of the service that had it last.
  std::int64_t revision = 0;  // The newest catalog that its statements have seen.
  std::optional<Outage> outage;
};

// The threads that wait for processes need a connection only between their waits, so many share a few.
struct SharedSessions {
  std::mutex mutex;
  std::vector<Session> by_home;
};
constexpr std::size_t shared_session_count = 4;

class ServiceThread {
 public:
  ServiceThread(Worker& worker, Slot& slot, std::vector<Session>& sessions)
      : worker_(worker), thread_{.slot = slot}, sessions_(sessions) {}

  // For a thread whose sessions are shared under this mutex.
  void take_shared_turn(const Scheduler::Turn& turn, std::mutex& mutex) {
    thread_.shared_connection = std::unique_lock(mutex);
    TurnEnd end = serve(turn);
    thread_.shared_connection = {};
    if (sit_out_.count() > 0) end = {TurnEnd::Next::rest, std::exchange(sit_out_, {}), turn.isolation};
    end_turn(turn, end);
  }

  // Returns whether the thread is to be replaced.
  bool run() {
    watch_this_thread(thread_.slot);
    while (const auto turn = worker_.scheduler.begin_turn()) {
      end_turn(*turn, serve(*turn));
      if (std::exchange(thread_.ended, false)) return true;
      if (sit_out_.count() > 0) worker_.scheduler.sit_out(std::exchange(sit_out_, {}));
    }
    return false;
  }

 private:
  void end_turn(const Scheduler::Turn& turn, const TurnEnd& end) {
    worker_.scheduler.end_turn(turn, end);
    if (end.next == TurnEnd::Next::idle) worker_.homes[turn.lane.home].watcher.lane_is_idle(turn.lane.id, end);
  }

  TurnEnd serve(const Scheduler::Turn& turn) {
    HomeDuties& duties = worker_.homes[turn.lane.home];
    Session& session = sessions_[turn.lane.home];
    if (!session.outage) session.outage.emplace(worker_.application("service"));
    // Another thread may replace a shared one while this turn waits.
    std::shared_ptr<dbq::Pipeline> pipeline = session.pipeline;
    try {
      if (!pipeline) open(session, duties);
      pipeline = session.pipeline;
      session.server.connections_made = duties.connections_made;
      if (std::exchange(turn.lane.memory.server, session.server) != session.server) turn.lane.memory.floor.reset();
      if (!turn.plan->processes) hand_over(session, turn.plan->queue);
      const TurnEnd end = take_turn(worker_, turn, *pipeline, thread_);
      session.outage->over();
      return end;
    } catch (const Error& error) {
      // Whether a commit with no reply took place is settled by the next read: its message is there, or is not.
      if (!pipeline) pipeline = session.pipeline;
      const bool was_connected = pipeline != nullptr;
      if (was_connected && pipeline == session.pipeline) {
        std::exchange(session.pipeline, nullptr)->cut();
        --duties.threads_connected;
      }
      const auto pause = session.outage->note(error);
      if (was_connected || duties.threads_connected == 0) return {TurnEnd::Next::rest, pause, turn.isolation};
      // The server may be out of connections. The threads that have one can do the work.
      sit_out_ = pause;
      return {.next = TurnEnd::Next::ready, .isolation = turn.isolation};
    }
  }

  static void hand_over(Session& session, const dbq::QueueEntry& queue) {
    // A deployment may have changed the types that a prepared statement's parameters should have.
    if (queue.revision > session.revision && session.revision > 0) session.pipeline->forget_statements();
    session.revision = std::max(session.revision, queue.revision);
    const std::string last = std::exchange(session.pool, queue.pool);
    if (last.empty() || last == queue.pool) return;
    session.pipeline->hand_over();
  }

  void open(Session& session, HomeDuties& duties) {
    dbq::Connection connection = duties.sessions.open(worker_.application("service"));
    const dbq::ServerRun server = dbq::server_run(connection);
    session.server = {0, server.started_at, server.counting_since};
    session.pool.clear();
    session.revision = 0;
    session.pipeline = std::make_shared<dbq::Pipeline>(std::move(connection));
    ++duties.connections_made;
    ++duties.threads_connected;
    session.pipeline->serve_for(duties.sessions.instance());
  }

  Worker& worker_;
  ThreadState thread_;
  std::vector<Session>& sessions_;
  std::chrono::milliseconds sit_out_{0};
};

// Each thread that takes the last free place starts another. The services' limits bound their number.
class ProcessThreads {
 public:
  explicit ProcessThreads(Worker& worker) : worker_(worker) {
    for (SharedSessions& each : sessions_) each.by_home.resize(worker.homes.size());
  }

  // Returns once the scheduler is closed, and the threads that this one has started have returned.
  void run() {  // NOLINT(misc-no-recursion)
    SharedSessions& shared = sessions_.at(started_++ % sessions_.size());
    // The supervisor has nothing to blame these threads for.
    Slot slot;
    ServiceThread thread(worker_, slot, shared.by_home);
    std::vector<std::jthread> others;
    while (const auto turn = worker_.scheduler.begin_turn(Crew::processes)) {
      if (--free_ == 0) {
        ++free_;
        others.emplace_back([this] { run(); });
      }
      thread.take_shared_turn(*turn, shared.mutex);
      ++free_;
    }
  }

 private:
  Worker& worker_;
  std::array<SharedSessions, shared_session_count> sessions_;
  std::atomic<std::size_t> started_ = 0;
  std::atomic<int> free_ = 1;
};

}  // namespace

void keep_process_threads(Worker& worker) {
  ProcessThreads(worker).run();
}

void keep_service_thread(Worker& worker, Slot& slot) {
  std::vector<Session> sessions(worker.homes.size());
  ServiceThread state(worker, slot, sessions);
  for (bool replace = true; replace;) {
    std::thread([&] { replace = state.run(); }).join();
  }
}

}  // namespace tpmon::worker
