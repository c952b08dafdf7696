#include "monitor/worker/module_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/standard_error.hpp"
#include "monitor/worker/duty.hpp"
#include "monitor/worker/helper_processes.hpp"
#include "monitor/worker/launch.hpp"
#include "monitor/worker/notice_log.hpp"
#include "monitor/worker/programs.hpp"
#include "monitor/worker/redaction.hpp"
#include "services/runtime/cobol/runtime.hpp"
#include "services/runtime/module.hpp"
#include "services/runtime/process/report.hpp"
#include "services/runtime/process_state.hpp"

namespace tpmon::worker {
namespace {

class ModuleProcess final : public services::Host {
 public:
  explicit ModuleProcess(const Json& setup)
      : monitor_(setup.at("monitor")),
        addresses_(setup.at("addresses").get<dbq::Addresses>()),
        home_{setup.at("home"), addresses_.at(setup.at("home"))},
        settings_{.name = setup.at("service")},
        programs_({.file = setup.at("definitions").get<std::string>(), .name = monitor_}),
        module_(services::module_service({setup.at("modules").begin(), setup.at("modules").end()},
                                         setup.at("entry"))) {}

  services::Outcome serve(const Json& request) {
    try {
      services::Outcome outcome = attempt(request);
      const auto cause = outcome.failure ? std::optional(outcome.failure->cause) : std::nullopt;
      if (cause == services::Cause::disconnected) pipeline_.reset();
      if (cause == services::Cause::stale_plan) revision_ = 0;
      return outcome;
    } catch (const Error& error) {
      // The service has not run.
      pipeline_.reset();
      return {0, services::Failure{error.reason() == Reason::contention ? services::Cause::contention
                                                                        : services::Cause::unavailable,
                                   error.what()}};
    }
  }

  [[nodiscard]] const std::string& monitor_name() const override { return monitor_; }
  [[nodiscard]] const std::string& home() const override { return home_.name; }
  dbq::Databases& databases() override { return databases_ ? *databases_ : databases_.emplace(addresses_); }
  void drop_databases() override { databases_.reset(); }
  const services::Callee* find_callee(const std::string& service) override { return programs_.callee(service); }
  bool become_exclusive() override { return true; }
  void entering(std::span<const dbq::Message> /*messages*/) override {}
  void leaving() override {}
  [[noreturn]] void end_process(long code) override {
    print_stderr(fmt::format("the service ended the process with EETRN_PRCS, code {}\n", code));
    _exit(1);
  }
  [[nodiscard]] bool interrupted() const override { return false; }
  std::optional<int> read_ahead() override { return std::nullopt; }
  services::Witness* witness() override { return nullptr; }

 private:
  dbq::Pipeline& session_for(dbq::MonitorId monitor, std::int64_t revision) {
    if (!pipeline_ || monitor != instance_) {
      pipeline_.emplace(connect(home_, "tpmon " + monitor_ + " " + settings_.name));
      pipeline_->serve_for(dbq::MonitorId{-static_cast<int>(monitor)});
      instance_ = monitor;
    }
    // A deployment may have changed the types that a prepared statement's parameters should have.
    if (revision > revision_) pipeline_->forget_statements();
    revision_ = std::max(revision_, revision);
    return *pipeline_;
  }

  services::Outcome attempt(const Json& request) {
    const dbq::Source source{request.at("queue"), request.at("name"), request.at("revision"),
                             request.at("isolation")};
    settings_.role = request.at("role");
    settings_.prefer_indexes = request.at("prefer_indexes").get<bool>();
    const std::string dealer = request.at("dealer");
    std::optional<dbq::ScanFloor> no_floor;
    dbq::QueueReader reader(session_for(request.at("monitor"), source.revision), source, no_floor);
    const dbq::ReadState state =
        dbq::read_attempt(reader, request.at("token"), dealer.empty() ? std::nullopt : std::optional(dealer),
                          request.at("seqs").get<std::vector<dbq::Seq>>());
    if (state != dbq::ReadState::ready) throw Error(Reason::contention, "its queue has changed");
    const NoticeLog notices(reader.pipeline(), reader.messages());
    return services::run_batch(*module_, settings_, reader, reader.messages(), *this, pace_);
  }

  const std::string monitor_;
  const dbq::Addresses addresses_;
  const Home home_;
  definitions::Service settings_;
  Programs programs_;
  const std::shared_ptr<const services::Service> module_;
  std::optional<dbq::Pipeline> pipeline_;
  std::optional<dbq::Databases> databases_;
  dbq::MonitorId instance_{};
  std::int64_t revision_ = 0;
  services::Pace pace_;
};

// libcob calls exit() after a run-time error, whose text has been kept back because it may quote the message.
void print_cobol_error() {
  const services::Transaction* transaction = services::Transaction::current();
  if (transaction != nullptr && !services::cobol_error().empty() && !services::in_forked_child())
    print_stderr("a COBOL run-time error: " + without_body(services::cobol_error(), transaction->message().body) +
                 "\n");
}

void serve_requests() {
  // A module may read its standard input, or start a program that does.
  const int monitor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 10);
  dup2(Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null").get(), STDIN_FILENO);
  withhold_from_forks(monitor);
  prepare_for_helpers();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::atexit(print_cobol_error);
  const char* given = std::getenv(module_process_variable);
  if (given == nullptr) throw Error(Reason::usage, "only a monitor starts this program");
  const Json setup = Json::parse(given);
  unsetenv(module_process_variable);
  ModuleProcess process(setup);

  std::FILE* requests = fdopen(monitor, "r");
  if (requests == nullptr) fail_system("cannot read from the monitor");
  dprintf(monitor, "ready 1\n");
  char* line = nullptr;
  for (std::size_t room = 0; getline(&line, &room, requests) > 0;) {
    const std::string_view text = line;
    const std::string id(text.substr(0, text.find(' ')));
    dprintf(monitor, "%s %s\n", id.c_str(),
            services::write_outcome(process.serve(Json::parse(text.substr(id.size())))).c_str());
  }
  std::free(line);
  std::fclose(requests);
}

}  // namespace

void run_module_process() {
  int status = 0;
  try {
    serve_requests();
  } catch (const std::exception& error) {
    print_stderr(std::string(error.what()) + "\n");
    status = 1;
  }
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace tpmon::worker
