#include "monitor/supervisor/supervisor.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "base/log.hpp"
#include "base/text.hpp"
#include "dbq/catalog/apply.hpp"
#include "dbq/catalog/backlog.hpp"
#include "dbq/mq/objects.hpp"
#include "dbq/queue/stored_format.hpp"
#include "monitor/supervisor/child.hpp"
#include "monitor/supervisor/death.hpp"
#include "monitor/supervisor/figures.hpp"
#include "monitor/supervisor/module_check.hpp"
#include "monitor/supervisor/progress.hpp"
#include "monitor/supervisor/registration.hpp"
#include "monitor/worker/worker.hpp"

namespace tpmon::supervisor {
namespace {

using std::chrono::milliseconds;
using Stage = worker::SharedState::Stage;

constexpr milliseconds database_poll_interval{200};

const char* describe(dbq::StartKind kind) {
  switch (kind) {
    case dbq::StartKind::normal: return "a normal start";
    case dbq::StartKind::restart: return "a restart";
    default: return "joining a running monitor of the same name";
  }
}

const char* describe(dbq::EndRequest request) {
  switch (request) {
    case dbq::EndRequest::none: return "the end has been called off";
    case dbq::EndRequest::when_empty: return "the end stays pending, and clients are served meanwhile";
    case dbq::EndRequest::normal: return "a normal end has been asked for";
    default: return "finishing the transactions in flight, then leaving";
  }
}

class Supervisor {
 public:
  Supervisor(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
             const RunOptions& options)
      : setup_{definitions, addresses, {}, options.until_empty}, options_(options) {
    sigemptyset(&signals_);
    for (const int signal : {SIGTERM, SIGINT, SIGCHLD}) sigaddset(&signals_, signal);
  }

  void run() {
    // First, so that a monitor that is waiting for its database can say so.
    if (options_.console) console_.emplace("console", options_.console, side_setup()).keep();
    try {
      prepare();
      sigprocmask(SIG_BLOCK, &signals_, nullptr);
      spawn(true);
      start();
    } catch (const Error& error) {
      if (!applied_ || error.reason() != Reason::definitions) throw;
      throw Error(error.reason(), error.what(),
                  error.hint() + (error.hint().empty() ? "" : "\n") + "The definitions were applied, and stay so.");
    }
    while (const auto status = watch()) {
      if (!replace_worker(*status)) break;
    }
    finish();
  }

 private:
  // Everything that can refuse the start. What is refused is not applied.
  void prepare() {
    if (options_.apply) check_modules(setup_.definitions);
    once_possible([&] { prepare_once(); });
  }

  template <class Step>
  void once_possible(Step step) {
    for (worker::Outage outage("starting");;) {
      try {
        return step();
      } catch (const Error& error) {
        const bool passing = error.reason() == Reason::unreachable || error.reason() == Reason::not_yet ||
                             error.sqlstate().starts_with("53");
        if (!passing || !options_.wait_for_database || signalled_) throw;
        if (console_) console_->keep();
        await_signal(outage.note(error));
      }
    }
  }

  static void refuse_pooler(const std::string& address) {
    if (!dbq::sessions_are_pooled(address)) return;
    throw Error(Reason::refused,
                "the database is reached through a pooler in transaction mode, and a monitor needs sessions of its "
                "own for its locks, LISTEN and prepared statements",
                "Connect the monitor to PostgreSQL directly, or through a pool in session mode. Writers may go on "
                "using this one.");
  }

  void prepare_once() {
    dbq::Databases databases(setup_.addresses);
    refuse_pooler(databases.address(dbq::manager_home));
    if (options_.apply) {
      const auto check = [&](const std::string& home) {
        if (home != dbq::manager_home) refuse_pooler(databases.address(home));
        worker::check_functions(setup_.definitions, databases.at(home));
      };
      const auto changes =
          dbq::apply(databases, setup_.definitions, options_.actor, {.for_a_start = true, .check = check});
      applied_ |= !changes.empty();
      constexpr std::size_t most_logged = 50;
      for (std::size_t i = 0; i < std::min(changes.size(), most_logged); ++i) log(event::applied, "{}", changes[i]);
      if (changes.size() > most_logged) log(event::applied, "and {} more changes", changes.size() - most_logged);
    }
    dbq::require_schema(databases.manager());
    setup_.homes.clear();
    registrations_.clear();
    for (const std::string& home : databases.homes()) {
      if (home != dbq::manager_home) refuse_pooler(databases.address(home));
      if (registrations_.size() == shared_->instances.size())
        throw Error(Reason::definitions, "a monitor can serve at most 256 databases");
      auto& id = shared_->instances.at(registrations_.size());
      registrations_.emplace_back(setup_.homes.emplace_back(worker::Home{home, databases.address(home)}),
                                  setup_.definitions, id);
      registrations_.back().check_functions();
    }
  }

  void spawn(bool first) {
    worker_ = fork_child("worker");
    if (worker_ == 0) worker::run_worker(setup_, *shared_, first);
  }

  std::optional<int> reap() const {
    int status = 0;
    return waitpid(worker_, &status, WNOHANG) == worker_ ? std::optional(status) : std::nullopt;
  }

  void start() {
    while (shared_->stage != Stage::loaded) {
      if (const auto status = reap()) {
        if (shared_->stage == Stage::failed) throw shared_->error();
        throw Error(Reason::definitions, "the worker " + describe_exit(*status) + " while it loaded the modules");
      }
      await_signal(milliseconds(1));
    }
    std::vector<dbq::Registered> registered;
    for (Registration& registration : registrations_) {
      once_possible([&] { registered.push_back(registration.start()); });
      registration.record_modules();
    }
    start_gateway(registered[0].kind);
    if (console_) await_ready(*console_, shared_->console_ready);
    log(event::started, "monitor {} is running as instance {} with {}: {}", setup_.definitions.name,
        static_cast<int>(registered[0].id), counted(setup_.definitions.service_threads(), "thread"),
        describe(registered[0].kind));
    started_at_ = Clock::now();
    shared_->stage = Stage::serving;
    if (options_.on_ready) options_.on_ready(registered[0].id);
  }

  void start_gateway(dbq::StartKind kind) {
    if (!options_.gateway) return;
    if (kind == dbq::StartKind::normal || kind == dbq::StartKind::restart)
      registrations_[0].attempt(dbq::start_controlled_listeners);
    if (shared_->end_request != dbq::EndRequest::none) return;
    gateway_.emplace("gateway", options_.gateway, side_setup());
    // So that a client may connect as soon as the monitor says that it runs.
    await_ready(*gateway_, shared_->gateway_ready);
  }

  [[nodiscard]] SideSetup side_setup() const { return {setup_.definitions, setup_.addresses, *shared_}; }

  void await_ready(SideProcess& process, const std::atomic<bool>& ready) {
    const auto deadline = Clock::now() + std::chrono::seconds(5);
    while (process.keep() && !ready && Clock::now() < deadline) await_signal(milliseconds(1));
  }

  void await_signal(milliseconds patience) {
    const timespec timeout{patience.count() / 1000, patience.count() % 1000 * 1'000'000};
    const int signal = sigtimedwait(&signals_, nullptr, &timeout);
    if (signal < 0 || signal == SIGCHLD) return;
    if (std::exchange(signalled_, true) && worker_ > 0) {
      log(event::ending, "a second signal: rolling back the transactions in flight");
      kill(worker_, SIGKILL);
      killed_ = true;
    }
    request_end(dbq::EndRequest::no_drain);
  }

  void request_end(dbq::EndRequest request) {
    // The worker sets no_drain too, once it has decided to end.
    dbq::EndRequest before = shared_->end_request;
    if (request == before || before == dbq::EndRequest::no_drain) return;
    if (!shared_->end_request.compare_exchange_strong(before, request)) return;
    if (gateway_) gateway_->tell_of_end_request();
    log(event::ending, "{}", describe(request));
  }

  void exchange_end_requests(dbq::Connection& connection, dbq::MonitorId id, bool is_manager) {
    try {
      // Operators' requests are in the queue manager's database.
      const dbq::EndRequest stored = dbq::end_requested(connection, id);
      if (is_manager) request_end(stored);
      // This hands its queues to the other monitors.
      if (shared_->end_request == dbq::EndRequest::no_drain && stored != dbq::EndRequest::no_drain)
        dbq::request_end(connection, id, dbq::EndRequest::no_drain);
    } catch (const Error& error) {
      if (error.reason() != Reason::refused || !error.sqlstate().empty()) throw;
      outdated_ = error;
      request_end(dbq::EndRequest::no_drain);
    }
  }

  // Returns the worker's exit status if it died, and nothing if it ended as it should.
  std::optional<int> watch() {
    ProgressLine progress(*shared_);
    for (;; await_signal(database_poll_interval)) {
      if (const auto status = reap()) {
        worker_ = 0;
        return shared_->stage == Stage::serving && !killed_ ? status : std::nullopt;
      }

      // A monitor that is ending takes no new clients, but still answers for its health.
      if (gateway_) shared_->end_request < dbq::EndRequest::normal ? gateway_->keep() : gateway_->runs();
      if (console_) console_->keep();
      record_casualties();
      if (Clock::now() >= figures_due_) keep_figures();
      std::int64_t waiting = 0;
      for (Registration& registration : registrations_) {
        registration.attempt([&](dbq::Connection& connection) {
          exchange_end_requests(connection, registration.id(), &registration == &registrations_.front());
          if (!options_.progress_line) return;
          for (const auto& backlog : dbq::backlog_of(connection, setup_.definitions.name)) waiting += backlog.depth;
        });
      }
      if (options_.progress_line) progress.draw(waiting);
    }
  }

  void keep_figures() {
    figures_.gather();
    registrations_.front().attempt([&](dbq::Connection& connection) { figures_.store(connection); });
    figures_due_ = Clock::now() + std::chrono::seconds(1);
  }

  // One in a database that is away is kept for later, so that the other databases are served meanwhile.
  void record_casualties() {
    std::erase_if(unrecorded_, [&](const Casualty& casualty) {
      return casualty.home >= registrations_.size() ||
             registrations_[casualty.home].attempt([&](dbq::Connection& connection) {
               record_casualty(connection, casualty, setup_.definitions.name);
             });
    });
  }

  // Returns false if the monitor is leaving instead.
  bool replace_worker(int status) {
    ++shared_->worker_deaths;
    const auto casualties = casualties_of(*shared_, status);
    const bool explained = !casualties.empty() && casualties.front().guilty;
    log(event::worker_died, "the worker died: {}",
        explained
            ? fmt::format("{} on {}message {} of queue {}", casualties[0].cause,
                          casualties[0].others.empty() ? "" : "a batch that starts with ", casualties[0].seq,
                          casualties[0].queue_name)
            : fmt::format("it {}, with {} messages in their services", describe_exit(status), casualties.size()));
    unrecorded_.insert(unrecorded_.end(), casualties.begin(), casualties.end());
    record_casualties();
    Registration& manager = registrations_.front();
    manager.attempt([&](dbq::Connection& connection) { dbq::note_worker_death(connection, manager.id()); });
    // With nothing to blame, the next worker may die the same way at once.
    if (casualties.empty()) await_signal(milliseconds(250));
    if (shared_->end_request == dbq::EndRequest::no_drain) return false;
    shared_->clear_slots();
    spawn(false);
    for (Registration& registration : registrations_) registration.record_modules();
    return true;
  }

  void finish() {
    gateway_.reset();
    console_.reset();
    keep_figures();
    const bool normal = shared_->stage == Stage::ended;
    const double elapsed_s = std::chrono::duration<double>(Clock::now() - started_at_).count();
    if (options_.progress_line) ProgressLine::wipe();
    const std::uint64_t processed = shared_->tallies.total(&worker::Tally::processed);
    log(event::ended, "monitor {} {}: {} processed in {:.2f} s ({:.0f}/s), {} rollbacks, {} dead letters",
        setup_.definitions.name, normal ? "ended normally" : "left, so its next start is a restart", processed,
        elapsed_s, static_cast<double>(processed) / elapsed_s, shared_->tallies.total(&worker::Tally::rollbacks),
        shared_->tallies.total(&worker::Tally::dead));
    // The queue manager's database comes last, because tpmon stop returns on seeing the end there.
    for (auto registration = registrations_.rbegin(); registration != registrations_.rend(); ++registration) {
      registration->attempt(
          [&](dbq::Connection& connection) { dbq::record_end(connection, registration->id(), normal); });
    }
    if (outdated_) throw Error(*outdated_);
    if (shared_->has_error) throw shared_->error();
  }

  worker::Setup setup_;
  const RunOptions& options_;
  const std::shared_ptr<worker::SharedState> shared_ = worker::make_shared_state();
  FigureKeeper figures_{shared_->tallies};
  Clock::time_point figures_due_;
  std::deque<Registration> registrations_;
  std::vector<Casualty> unrecorded_;
  sigset_t signals_{};
  pid_t worker_ = 0;
  std::optional<SideProcess> gateway_;
  std::optional<SideProcess> console_;
  bool applied_ = false;
  bool signalled_ = false;
  bool killed_ = false;
  std::optional<Error> outdated_;  // A newer tpmon has migrated the database.
  Clock::time_point started_at_;
};

}  // namespace

void run_monitor(const definitions::Definitions& definitions, const dbq::Addresses& addresses,
                 const RunOptions& options) {
  std::signal(SIGHUP, SIG_IGN);
  // If it came ignored, neither the supervisor nor a service could wait for a child.
  std::signal(SIGCHLD, SIG_DFL);
  open_log(definitions.log_format, options.progress_line);
  Supervisor(definitions, addresses, options).run();
}

}  // namespace tpmon::supervisor
