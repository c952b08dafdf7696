#include "monitor/worker/duty.hpp"

#include <libpq-fe.h>

#include <thread>

#include "base/log.hpp"
#include "base/text.hpp"
#include "dbq/membership/liveness.hpp"
#include "dbq/queue/catch_up.hpp"
#include "monitor/worker/helper_processes.hpp"

namespace tpmon::worker {

dbq::Connection connect(const Home& home, const std::string& application) {
  dbq::Connection connection(home.address, application);
  withhold_from_helpers(connection);
  connection.set_patience(dbq::lease);
  connection.use(dbq::Settings::whole_session);
  PQsetNoticeProcessor(
      connection.native(), [](void* /*unused*/, const char* text) { log(event::notice, "{}", trim(text)); },
      nullptr);
  dbq::prepare_for_monitor(connection);
  dbq::catch_up_counters(connection);
  return connection;
}

trace::Tracer::Setup tracing(const Home& home, const std::string& application,
                             const std::filesystem::path& rules_file) {
  return {rules_file, [home, application] { return connect(home, application); },
          [](const std::string& text) { write_log(event::trace_trouble, text); }};
}

std::chrono::milliseconds Outage::note(const Error& error) {
  if (cause_ != error.what()) log(event::database_lost, "{}: {}; trying again", what_, error.what());
  cause_ = error.what();
  return std::min(std::chrono::milliseconds(25 << std::min(failures_++, 6)), std::chrono::milliseconds(1000));
}

void Outage::over() {
  if (failures_ > 0) log(event::database_back, "{}: connected", what_);
  failures_ = 0;
  cause_.clear();
}

void start_duty(const std::string& application, std::function<dbq::Connection(const std::string&)> open,
                std::function<void(dbq::Connection&)> work) {
  std::thread([application, open = std::move(open), work = std::move(work)] {
    Outage outage(application);
    while (true) {
      try {
        dbq::Connection connection = open(application);
        outage.over();
        work(connection);
      } catch (const Error& error) {
        const auto pause = outage.note(error);
        // Any other error would come straight back.
        std::this_thread::sleep_for(error.reason() == Reason::unreachable ? pause : std::chrono::seconds(1));
      }
    }
  }).detach();
}

}  // namespace tpmon::worker
