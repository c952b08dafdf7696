#include "rig.hpp"

#include <fmt/core.h>

namespace torture {

Rig::Rig(std::filesystem::path logs) : directory(std::move(logs)), database_(primary().new_database()) {
  for (const std::string kind : {"sql", "py", "cjs"})
    std::filesystem::copy(SOURCE_DIR "/tests/torture/service." + kind, directory);
  std::filesystem::create_directory_symlink(BUILD_DIR "/clients/node_modules", directory / "node_modules");
  const std::ofstream none_yet(directory / "crashes");
  define(16);
  // A fault waits for the errors that it causes to be logged. The standby copies the setting.
  primary().set("log_min_messages", "warning");
  standby().follow(primary());
  const Finished applied = spawn("tpmon apply")->wait();
  if (applied.status != 0) throw std::runtime_error(applied.err);
}

void Rig::define(int batch) const {
  const std::string retries = "max_attempts: 4, backoff: 2ms";
  const std::string module =
      "module: '" BUILD_DIR "/lib/libtorture_service.so', entry: serve, timeout: 6s, " + retries;
  std::ofstream(directory / "next.yaml") << fmt::format(
      "name: TORTURE\nsetup: [service.sql]\nthreads: 5\ngroups:\n"
      "  G1: {{queues: [ONE], {0}, service: {{{1}}}}}\n"
      "  G7: {{queues: [SEVEN], {0}, service: {{{1}, batch: 7}}}}\n"
      "  G64: {{queues: [WIDE], {0}, service: {{sql: serve_all, {2}, batch: 64}}}}\n"
      "  KEYED: {{partitions: 3, {0}, service: {{sql: serve_one, {2}, batch: {3}}}}}\n"
      "  GD: {{queues: [BY_DEAD], ordering: {4}, {0}, service: {{sql: serve_all, {2}, batch: 16, isolation: "
      "repeatable_read}}}}\n"
      "  GH: {{queues: [BY_HELD], ordering: key, service: {{{1}, batch: 5, max_transactions: 3}}}}\n"
      "  GP: {{queues: [BY_PYTHON], ordering: key, {0}, service: {{command: [/usr/bin/python3, service.py], {2}, "
      "timeout: 6s, batch: 4}}}}\n"
      "  GN: {{queues: [NODE], {0}, service: {{command: [node, service.cjs], {2}, timeout: 6s, batch: 7}}}}\n"
      "  GR: {{queues: {{RELAY: {{capacity: 20}}}}, {0}, service: {{sql: serve_one, {2}, batch: 3, isolation: "
      "repeatable_read}}}}\n",
      "on_rollback_limit: dead_letter", module, retries, batch, batch % 5 == 1 && batch != 16 ? "queue" : "key");
  std::filesystem::rename(directory / "next.yaml", directory / "tpmon.yaml");
}

void Rig::promote() {
  standby().promote();
  primary_ = 1 - primary_;
  standby().follow(primary());
}

std::string Rig::address(const Route& route) const {
  return at_ports(database_, {route.proxies[0].port(), route.proxies[1].port()});
}

std::string Rig::ask(const std::string& sql) {
  std::string answer;
  const bool answered = eventually([&] {
    try {
      answer = Session(primary().address() + "&dbname=test_1")(sql);
      return true;
    } catch (const Disconnected& error) {
      answer = error.what();
      return false;
    }
  });
  if (!answered) throw std::runtime_error(answer);
  return answer;
}

std::unique_ptr<Process> Rig::spawn(const std::string& command) const {
  return std::make_unique<Process>(command, directory, address(client_route));
}

void Rig::start_monitor(int which) {
  monitors_.at(which) = spawn(fmt::format("ulimit -c 0; exec tpmon run --database '{}' 2>>monitor-{}.log",
                                          address(monitor_routes.at(which)), which));
}

std::string Rig::instance(int which) {
  return ask(fmt::format("SELECT max(id) FROM dbq_store.monitor WHERE pid = {}", monitor(which).pid()));
}

void Rig::await(const std::string& what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error("gave up waiting for " + what);
}

}  // namespace torture
