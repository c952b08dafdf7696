#include "monitor/worker/end_check.hpp"

#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "dbq/catalog/backlog.hpp"
#include "dbq/queue/forward.hpp"
#include "dbq/queue/timekeeper.hpp"
#include "monitor/worker/redaction.hpp"

namespace tpmon::worker {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// What is held is told to the log.
void redact(dbq::Connection& database, dbq::Backlog& held) {
  if (held.error.empty()) return;
  held.cause.resize(held.cause.size() - held.error.size());
  held.cause += without_body(held.error, dbq::body_of_head(database, held).value_or(held.error));
}

class Ending {
 public:
  explicit Ending(Worker& worker) : worker_(worker), rules_(worker.setup.definitions.rules) {}

  SharedState::Stage wait() {
    while (true) {
      const dbq::EndRequest request = worker_.shared.end_request;
      if (request == dbq::EndRequest::no_drain) return SharedState::Stage::left;
      const bool asked = request != dbq::EndRequest::none;
      if (asked && rules_.endcheck_mode == definitions::EndCheck::no) return SharedState::Stage::ended;
      try {
        warn_of_missing_readers();
        look_for_restored_homes();
        if ((asked || worker_.setup.until_empty) && finished(asked)) return SharedState::Stage::ended;
      } catch (const Error&) {
        // The duties log the outage.
        databases_.reset();
        check_due_ = Clock::now() + seconds(1);
      }
      std::this_thread::sleep_for(milliseconds(asked || worker_.setup.until_empty ? 2 : 100));
    }
  }

 private:
  dbq::Databases& databases() {
    if (!databases_) databases_ = worker_.databases("end check");
    return *databases_;
  }
  dbq::Connection& connection(const HomeDuties& duties) { return databases().at(duties.home.name); }

  void warn_of_missing_readers() {
    if (rules_.readcheckmsg_interval_s == 0 || Clock::now() < reader_check_due_) return;
    reader_check_due_ = Clock::now() + seconds(rules_.readcheckmsg_interval_s);
    for (const HomeDuties& duties : worker_.homes) {
      for (const std::string& queue :
           dbq::queues_without_reader(connection(duties), worker_.setup.definitions.name)) {
        log(event::no_reader, "no server is reading queue {}", queue);
      }
    }
    databases_.reset();
  }

  void look_for_restored_homes() {
    if (worker_.homes.size() == 1 || Clock::now() < receipts_due_) return;
    receipts_due_ = Clock::now() + seconds(5);
    for (const HomeDuties& duties : worker_.homes) {
      for (const std::string& loss : dbq::check_receipts(databases(), duties.home.name))
        log(event::waiting, "{}", loss);
    }
  }

  bool finished(bool asked) {
    Scheduler& scheduler = worker_.scheduler;
    const bool planned =
        std::ranges::all_of(worker_.homes, [](const HomeDuties& duties) { return duties.watcher.ready(); });
    const std::uint64_t progress = scheduler.progress();
    const bool quiet = planned && scheduler.quiet();
    const bool report = asked && Clock::now() >= report_due_;
    if (!report && (!quiet || (Clock::now() < check_due_ && progress == checked_at_progress_))) return false;
    checked_at_progress_ = progress;
    check_due_ = Clock::now() + milliseconds(100);

    std::vector<dbq::Backlog> held;
    bool can_move = false;
    for (std::size_t place = 0; place < worker_.homes.size(); ++place) {
      dbq::Connection& database = connection(worker_.homes[place]);
      // What that puts may be for a database that has already been looked at.
      const bool has_put = dbq::Timekeeper()
                               .keep(database, asked ? std::nullopt : std::optional(worker_.setup.definitions.name))
                               .has_put;
      can_move = can_move || has_put;
      std::vector<dbq::QueueId> moving;
      for (const dbq::Backlog& backlog : dbq::backlog_of(database, worker_.setup.definitions.name)) {
        // Another monitor waits for its own blocked queue, and reports it. Two that waited for each other's would
        // never end.
        const bool elsewhere =
            backlog.owner != dbq::MonitorId{} && backlog.owner != worker_.homes[place].sessions.instance();
        if (elsewhere && !backlog.stopped && !backlog.cause.empty()) continue;
        if (!backlog.stopped && (backlog.has_untried_keys || !scheduler.stuck({place, backlog.id})))
          moving.push_back(backlog.id);
        held.push_back(backlog);
        if (held.size() <= dbq::most_described) redact(database, held.back());
      }
      can_move = can_move || !moving.empty();
      wake_lanes(scheduler, place, moving);
    }
    if (report) report_wait(held);
    // A message may have passed from a database not yet looked at to one already seen.
    if (!quiet || can_move || scheduler.progress() != progress) return false;
    if (!held.empty() && worker_.setup.until_empty) {
      worker_.shared.report(Error(Reason::failed, "some messages cannot move: " + dbq::describe(held),
                                  "eedbqls shows the remedy for each queue."));
    }
    return held.empty() || worker_.setup.until_empty;
  }

  void report_wait(const std::vector<dbq::Backlog>& held) {
    report_due_ = Clock::now() + seconds(1);
    if (held.empty()) return;
    log(event::end_waits, "the end is waiting for unread messages: {}", dbq::describe(held));
    report_due_ = rules_.endcheckmsg_interval_s == 0 ? Clock::time_point::max()
                                                     : Clock::now() + seconds(rules_.endcheckmsg_interval_s);
  }

  Worker& worker_;
  const definitions::Rules& rules_;
  std::optional<dbq::Databases> databases_;
  Clock::time_point reader_check_due_;
  Clock::time_point receipts_due_;
  Clock::time_point report_due_;
  Clock::time_point check_due_;
  std::uint64_t checked_at_progress_ = 0;
};

}  // namespace

SharedState::Stage wait_for_end(Worker& worker) {
  return Ending(worker).wait();
}

}  // namespace tpmon::worker
