#include "monitor/gateway/gateway.hpp"

#include <malloc.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/log.hpp"
#include "dbq/membership/liveness.hpp"
#include "monitor/admin/command_server.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/listeners.hpp"
#include "monitor/gateway/remote/sender_channels.hpp"

namespace tpmon::gateway {
namespace {

using std::chrono::seconds;

class Gateway {
 public:
  explicit Gateway(const supervisor::SideSetup& setup)
      : setup_(setup),
        application_("tpmon " + setup.definitions.name + " gateway"),
        gateway_(setup.home(), application_, setup.definitions.file.parent_path(), setup.shared) {}

  void run() {
    gateway_.commands_wait = [this] { command_bell_.ring(); };
    start([this] { follower(); });
    start([this] { gateway_.feeds.run(); });
    start([this] { gateway_.passwords.run(); });
    start([this] { serve_commands(); });
    gateway_.loop.on_signal(supervisor::end_request_signal, [this] { follow_end_request(); });
    gateway_.loop.on_signal(supervisor::leave_signal, [this] { leave(); });
    gateway_.loop.run();
    setup_.shared.connections = 0;
    gateway_.tracer.finish();
  }

 private:
  void start(net::Task work) {
    std::thread([this, work = std::move(work)] {
      try {
        work();
      } catch (const Error& error) {
        gateway_.loop.post([this, cause = std::string(error.what())] { abandon(cause); });
      }
    }).detach();
  }

  dbq::Connection await_database() {
    for (worker::Outage outage(application_);;) {
      try {
        dbq::Connection connection = worker::connect(setup_.home(), application_);
        dbq::enrol_gateway(connection, gateway_.monitor);
        outage.over();
        return connection;
      } catch (const Error& error) {
        std::this_thread::sleep_for(outage.note(error));
      }
    }
  }

  void follower() {
    dbq::Connection connection = await_database();
    gateway_.follower.run(connection, hooks_);
  }

  // A failure here is no reason to disturb the clients. The command stays on its queue, and rings again.
  [[noreturn]] void serve_commands() {
    for (worker::Outage outage(application_ + " commands");;) {
      try {
        if (command_bell_.wait(-1, Clock::time_point::max())) serve_commands_for_a_while(outage);
      } catch (const Error& error) {
        std::this_thread::sleep_for(outage.note(error));
      }
    }
  }

  // Its connections last only while commands keep coming.
  void serve_commands_for_a_while(worker::Outage& outage) {
    dbq::Connection connection = worker::connect(setup_.home(), application_ + " commands");
    dbq::Databases side(setup_.addresses, [this](const std::string& home, const std::string& address) {
      return worker::connect({home, address}, application_ + " commands");
    });
    // A CLEAR may take long, and so may the wait for another change.
    connection.set_patience(std::nullopt);
    dbq::limit_open_transaction(connection, std::chrono::seconds(30));
    do {
      while (admin::serve_command(connection, side)) outage.over();
    } while (command_bell_.wait(-1, Clock::now() + seconds(10)));
  }

  void configure(std::shared_ptr<const Config> config) {
    const bool first = !gateway_.config;
    gateway_.config = std::move(config);
    gateway_.tracer.follow(gateway_.config->trace);
    listeners_.update();
    senders_.update(gateway_.config);
    for (const auto& client : gateway_.connections.all()) client->review();
    setup_.shared.gateway_ready = true;
    if (first) tick();
  }

  // After the clients' backlogs, which have the links that a change is about to close.
  void answer(std::int64_t call) {
    gateway_.store.after_all([this, call] {
      Json report{{"listeners", listeners_.report()},
                  {"keys_problem", gateway_.config->keys_problem},
                  {"connections", Json::array()}};
      for (const auto& client : gateway_.connections.all()) {
        if (Json its = client->report(); !its.is_null()) report["connections"].push_back(std::move(its));
      }
      tell([this, call, report = std::move(report)](dbq::Connection& connection) {
        dbq::answer_roll_call(connection, gateway_.monitor, call, report);
      });
    });
  }

  void ping(std::int64_t id, const std::string& channel) {
    senders_.ping(channel, [this, id](const Json& found) {
      tell([id, found](dbq::Connection& connection) { dbq::answer_ping(connection, id, found); });
    });
  }

  // Writes what a command is waiting for.
  void tell(std::function<void(dbq::Connection&)> write) {
    gateway_.follower.submit([write = std::move(write)](dbq::Connection& connection) {
      try {
        write(connection);
      } catch (const Error& error) {
        // As on a full disk. The command will say that this one was silent.
        if (error.reason() == Reason::unreachable) throw;
      }
    });
  }

  void tick() {
    if (gateway_.feeds.silence() > FeedThread::patience)
      return abandon(fmt::format("the database has not answered for {}s", FeedThread::patience.count()));
    gateway_.store.tick();
    follow_end_request();
    setup_.shared.connections = gateway_.connections.size();
    gateway_.refusals.replenish();
    ticker_.set(Clock::now() + seconds(1), [this] { tick(); });
  }

  // The signal brings the first request at once, and the tick any change after that.
  void follow_end_request() {
    gateway_.quiescing = leaving_ || setup_.shared.end_request >= dbq::EndRequest::normal;
    if (gateway_.config) listeners_.update();
  }

  void quiesce() {
    leaving_ = true;
    follow_end_request();
  }

  void leave() {
    quiesce();
    senders_.end_all();
    for (const auto& client : gateway_.connections.all())
      client->close({MqReason::q_mgr_quiescing, "the monitor is ending"});
    gateway_.store.after_all([this] { stop_when_told(); });
  }

  // Nothing can be committed now, and the outcome of what was being committed is unknown.
  void abandon(const std::string& cause) {
    if (std::exchange(abandoned_, true)) return;
    log(event::database_lost, "{}: {}; it closes its connections and starts again", application_, cause);
    quiesce();
    for (const auto& client : gateway_.connections.all())
      client->abort({MqReason::connection_broken, "the monitor has lost its database"});
    stop_when_told();
  }

  // The clients get a moment to be told.
  void stop_when_told(int looks_left = 50) {
    if (looks_left == 0 || (gateway_.connections.size() == 0 && (abandoned_ || !senders_.any_left())))
      return gateway_.loop.stop();
    ticker_.set(Clock::now() + std::chrono::milliseconds(10),
                [this, looks_left] { stop_when_told(looks_left - 1); });
  }

  const supervisor::SideSetup& setup_;
  const std::string application_;
  GatewayState gateway_;
  Listeners listeners_{gateway_};
  SenderChannels senders_{setup_.home(), "tpmon " + setup_.definitions.name, gateway_.monitor, gateway_.tracer};
  net::Timer ticker_{gateway_.loop};
  Bell command_bell_;
  bool leaving_ = false;
  bool abandoned_ = false;
  const CatalogFollower::Hooks hooks_{
      [this](std::shared_ptr<const Config> config) { configure(std::move(config)); },
      [this](std::int64_t call) { answer(call); },
      [this](std::int64_t id, const std::string& channel) { ping(id, channel); }, [this] { command_bell_.ring(); }};
};

}  // namespace

void run_gateway(const supervisor::SideSetup& setup) {
  // Or each thread's arena would keep the room of the largest messages that it has ever had.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  // Never destroyed: its threads use it until the process ends.
  static auto* const gateway = new Gateway(setup);
  gateway->run();
}

}  // namespace tpmon::gateway
