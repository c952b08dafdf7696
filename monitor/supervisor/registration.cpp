#include "monitor/supervisor/registration.hpp"

#include <unistd.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/digest.hpp"
#include "base/host.hpp"
#include "base/log.hpp"
#include "dbq/catalog/control.hpp"
#include "dbq/membership/liveness.hpp"
#include "monitor/worker/programs.hpp"
#include "monitor/worker/rules.hpp"

namespace tpmon::supervisor {
namespace {

std::string digest_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  Digest digest;
  for (std::array<char, 65'536> block{}; stream;) {
    digest.add({block.data(), static_cast<std::size_t>(stream.read(block.data(), block.size()).gcount())});
  }
  return digest.hex();
}

}  // namespace

Registration::Registration(worker::Home home, const definitions::Definitions& definitions,
                           std::atomic<dbq::MonitorId>& id)
    : home_(std::move(home)),
      definitions_(definitions),
      id_(id),
      outage_("tpmon " + definitions.name + " supervisor") {}

dbq::MonitorDetails Registration::details() const {
  return {definitions_.name, host_name(),   getpid(),
          definitions_.file, TPMON_VERSION, definitions_.service_threads()};
}

dbq::Connection& Registration::connection() {
  if (connection_) return *connection_;
  connection_ = worker::connect(home_, "tpmon " + definitions_.name + " supervisor");
  if (id() != dbq::MonitorId{}) {
    dbq::put_on_lease(*connection_);
    id_ = dbq::resume_registration(*connection_, id_, details());
  }
  return *connection_;
}

void Registration::check_functions() {
  worker::check_functions(definitions_, connection());
}

dbq::Registered Registration::start() {
  // The session that checked the functions has waited for the modules to load, and may be gone.
  connection_.reset();
  // It may have to wait for a long apply.
  connection().set_patience(std::nullopt);
  dbq::put_on_lease(connection());
  dbq::Transaction transaction(connection());
  const dbq::Registered registered = dbq::register_monitor(connection(), details());
  apply_start_modes(registered.kind);
  transaction.commit();
  connection().set_patience(dbq::lease);
  id_ = registered.id;
  return registered;
}

void Registration::apply_start_modes(dbq::StartKind kind) {
  std::map<std::string, definitions::StartMode> modes;
  for (const auto& queue : definitions_.queues) {
    if (queue.uap_stop) modes[queue.name] = *queue.uap_stop;
  }
  const char* occasion = kind == dbq::StartKind::normal ? "a normal start" : "a restart";
  const dbq::Actor actor{"monitor " + definitions_.name, occasion};
  for (const dbq::ServedQueue& queue : dbq::served_queues(connection(), definitions_.name)) {
    const auto mode = modes.try_emplace(queue.name, definitions_.rules.uap_stop).first->second;
    const bool stopped = worker::stopped_after_start(
        kind, {mode, queue.stopped, queue.stop_survives_start || definitions_.rules.keep_stopped});
    if (stopped && !queue.stopped) {
      dbq::stop_queue(connection(), queue.name, fmt::format("dbq_uap_stop stops it at {}", occasion), false, actor);
      log(event::start_mode, "queue {} is stopped at {}, as dbq_uap_stop asks", queue.name, occasion);
    } else if (!stopped && queue.stopped) {
      dbq::start_queue(connection(), queue.name, actor);
      log(event::start_mode, "queue {} is resumed by this normal start; it was stopped: {}", queue.name,
          queue.stop_reason);
    } else if (stopped && kind != dbq::StartKind::joining) {
      log(event::start_mode, "queue {} stays stopped: {}", queue.name, queue.stop_reason);
    }
  }
  dbq::use_up_surviving_stops(connection(), definitions_.name);
}

void Registration::record_modules() {
  std::set<std::filesystem::path> paths;
  for (const definitions::Service* service : worker::own_services(definitions_)) {
    if (service->runs_apart()) continue;
    for (const auto& path : worker::modules_of(definitions_, *service)) paths.insert(path);
  }
  Json modules = Json::array();
  for (const auto& path : paths) modules.push_back({{"path", path.string()}, {"sha256", digest_of(path)}});
  attempt([&](dbq::Connection& database) { dbq::record_modules(database, id_, modules); });
}

}  // namespace tpmon::supervisor
