#include "monitor/worker/service_thread.hpp"

#include <thread>

#include "dbq/membership/liveness.hpp"
#include "monitor/worker/crash.hpp"
#include "monitor/worker/turn.hpp"

namespace tpmon::worker {
namespace {

// A thread's connection to one home, made on first use.
struct Session {
  std::optional<dbq::Pipeline> pipeline;
  ServerMark server;
  std::string pool;           // Of the service that had it last.
  std::int64_t revision = 0;  // The newest catalog that its statements have seen.
  std::optional<Outage> outage;
};

class ServiceThread {
 public:
  ServiceThread(Worker& worker, Slot& slot)
      : worker_(worker), thread_{.slot = slot}, sessions_(worker.homes.size()) {}

  // Returns whether the thread is to be replaced.
  bool run() {
    watch_this_thread(thread_.slot);
    while (const auto turn = worker_.scheduler.begin_turn()) {
      const TurnEnd end = serve(*turn);
      worker_.scheduler.end_turn(*turn, end);
      if (end.next == TurnEnd::Next::idle) worker_.homes[turn->lane.home].watcher.lane_is_idle(turn->lane.id, end);
      if (std::exchange(thread_.ended, false)) return true;
      if (sit_out_.count() > 0) worker_.scheduler.sit_out(std::exchange(sit_out_, {}));
    }
    return false;
  }

 private:
  TurnEnd serve(const Scheduler::Turn& turn) {
    HomeDuties& duties = worker_.homes[turn.lane.home];
    Session& session = sessions_[turn.lane.home];
    if (!session.outage) session.outage.emplace(worker_.application("service"));
    try {
      if (!session.pipeline) open(session, duties);
      session.server.connections_made = duties.connections_made;
      if (std::exchange(turn.lane.memory.server, session.server) != session.server) turn.lane.memory.floor.reset();
      hand_over(session, turn.plan->queue);
      const TurnEnd end = take_turn(worker_, turn, *session.pipeline, thread_);
      session.outage->over();
      return end;
    } catch (const Error& error) {
      // Whether a commit with no reply took place is settled by the next read: its message is there, or is not.
      const bool was_connected = session.pipeline.has_value();
      session.pipeline.reset();
      if (was_connected) --duties.threads_connected;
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
    session.pipeline.emplace(std::move(connection));
    ++duties.connections_made;
    ++duties.threads_connected;
    session.pipeline->serve_for(duties.sessions.instance());
  }

  Worker& worker_;
  ThreadState thread_;
  std::vector<Session> sessions_;
  std::chrono::milliseconds sit_out_{0};
};

}  // namespace

void keep_service_thread(Worker& worker, Slot& slot) {
  ServiceThread state(worker, slot);
  for (bool replace = true; replace;) {
    std::thread([&] { replace = state.run(); }).join();
  }
}

}  // namespace tpmon::worker
