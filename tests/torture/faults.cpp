#include "faults.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <deque>

namespace torture {
namespace {

using Moment = Proxy::Moment;

template <int signal>
void end_monitor(Rig& rig, Dice& dice, int monitor) {
  rig.monitor(monitor).signal(signal);
  rig.monitor(monitor).wait();
  dice.pause(800);
  rig.start_monitor(monitor);
}

void kill_worker(Rig& rig, Dice& /*dice*/, int monitor) {
  Rig::await("a worker", [&] {
    const pid_t worker = rig.monitor(monitor).child();
    return worker > 0 && kill(worker, SIGKILL) == 0;
  });
}

void await_takeover(Rig& rig, int from) {
  const std::string lost = fmt::format(
      "SELECT NOT EXISTS (SELECT FROM dbq_store.ownership WHERE monitor_id = {0})"
      " AND NOT EXISTS (SELECT FROM dbq_store.worker_sessions(0) WHERE monitor_id = {0})",
      rig.instance(from));
  Rig::await("the other monitor to take over", [&] { return rig.ask(lost) == "t"; });
}

template <bool until_takeover>
void freeze(Rig& rig, Dice& dice, int monitor) {
  rig.monitor(monitor).signal(SIGSTOP);
  if (until_takeover) await_takeover(rig, monitor);
  dice.pause(800);
  rig.monitor(monitor).signal(SIGCONT);
}

void cut_off(Rig& rig, Dice& /*dice*/, int monitor) {
  auto& proxies = rig.monitor_routes.at(monitor).proxies;
  for (Proxy& proxy : proxies) proxy.partition(true);
  await_takeover(rig, monitor);
  for (Proxy& proxy : proxies) proxy.partition(false);
}

void silence_links(Rig& rig, Dice& dice, int monitor) {
  const std::array parts{"service", "service", "listener", "upkeep", "supervisor"};
  Rig::await("a link",
             [&] { return rig.proxy_to_primary(rig.monitor_routes.at(monitor)).swallow(dice.pick(parts)) > 0; });
}

template <Moment moment, bool of_client>
void cut_commit(Rig& rig, Dice& /*dice*/, int monitor) {
  Proxy& proxy = rig.proxy_to_primary(of_client ? rig.client_route : rig.monitor_routes.at(monitor));
  proxy.cut(moment);
  Rig::await("a commit to cut", [&] { return !proxy.armed(); });
}

void reset_connections(Rig& rig, Dice& dice, int monitor) {
  rig.proxy_to_primary(dice.percent(30) ? rig.client_route : rig.monitor_routes.at(monitor)).reset();
}

const std::string a_backend =
    " FROM (SELECT pid FROM pg_stat_activity WHERE usename = 'app' ORDER BY random() LIMIT 1) a";

void terminate_backend(Rig& rig, Dice& /*dice*/, int /*monitor*/) {
  Rig::await("a backend", [&] { return rig.ask("SELECT pg_terminate_backend(pid)" + a_backend) == "t"; });
}

void kill_backend(Rig& rig, Dice& /*dice*/, int /*monitor*/) {
  // A session of this process's own, so that its pid cannot have passed to anything else.
  Session victim(rig.primary().address());
  Session witness(rig.primary().address());
  kill(std::stoi(victim("SELECT pg_backend_pid()")), SIGKILL);
  Rig::await("the server to restart", [&] { return !witness.error_of("SELECT").empty(); });
}

void swap_owners(Rig& rig, Dice& /*dice*/, int /*monitor*/) {
  const std::string swap = fmt::format(
      "SELECT pg_advisory_xact_lock(dbq_store.spread_lock(), hashtext('TORTURE'));"
      "UPDATE dbq_store.ownership SET monitor_id = {} + {} - monitor_id;"
      "UPDATE dbq_store.monitor SET share_revision = share_revision + 1 WHERE ended_at IS NULL",
      rig.instance(0), rig.instance(1));
  Rig::await("a slow service",
             [&] { return rig.ask("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") != "0"; });
  rig.ask(swap);
}

template <bool crash>
void restart_primary(Rig& rig, Dice& dice, int monitor) {
  crash ? rig.primary().crash() : rig.primary().stop();
  // This one then finds the database down as it starts.
  if (dice.percent(30)) end_monitor<SIGKILL>(rig, dice, monitor);
  rig.primary().start();
}

void stop_standby(Rig& rig, Dice& dice, int /*monitor*/) {
  rig.standby().crash();
  dice.pause(500);
  rig.standby().start();
}

void fail_over(Rig& rig, Dice& dice, int /*monitor*/) {
  // Then the primary has commits that the standby never gets, and some of them are made visible.
  if (dice.percent(40)) {
    rig.standby().stop();
    dice.pause(300);
    rig.ask(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = "
        "'writer'");
    dice.pause(300);
    rig.primary().crash();
    rig.standby().start();
  } else {
    rig.primary().crash();
  }
  rig.promote();
}

void use_up_connections(Rig& rig, Dice& dice, int monitor) {
  std::deque<Session> hogs;
  const auto take_all = [&] {
    try {
      while (true) hogs.emplace_back(rig.primary().address());
    } catch (const Disconnected&) {
      return;
    }
  };
  take_all();
  rig.proxy_to_primary(rig.monitor_routes.at(monitor)).reset();
  for (int round = 0; round < 10; ++round, dice.pause(100)) take_all();
}

void fill_disk(Rig& rig, Dice& dice, int /*monitor*/) {
  const auto log = rig.primary().directory() / "tpmon-data/postgres.log";
  const auto length = std::filesystem::file_size(log);
  const auto logged = [&](const char* text) { return read_file(log).find(text, length) != std::string::npos; };
  rig.primary().fill_disk(true);
  Rig::await("a write to fail", [&] { return logged("No space left"); });
  dice.pause(800);
  rig.primary().fill_disk(false);
  if (logged("PANIC") || logged("shutting down")) rig.primary().recover();
}

enum class Step { before_commit, during_commit, after_commit };

// The Python service's process, and then the Node service's.
template <int signal, Step step>
void strike_processes(Rig& rig, Dice& dice, int /*monitor*/) {
  for (const char* queue : {"BY_PYTHON", "NODE"}) {
    Session gate(rig.primary().address() + "&dbname=test_1");
    gate("SELECT pg_advisory_lock(gate($1, $2))", {queue, step == Step::before_commit ? "handler" : "commit"});
    std::string caught;
    Rig::await("a process at its gate", [&] {
      caught = gate(
          "SELECT split_part(application_name, ' ', 2), pid FROM pg_stat_activity WHERE application_name LIKE "
          "'process %'"
          " AND pg_backend_pid() = ANY (pg_blocking_pids(pid)) LIMIT 1");
      return !caught.empty();
    });
    // The descriptor keeps its number from passing to another process.
    const auto number = static_cast<int>(syscall(SYS_pidfd_open, std::stoi(caught), 0));
    if (number < 0) continue;
    const tpmon::Descriptor process(number, "watch a process");
    const auto send = [&](int which) { syscall(SYS_pidfd_send_signal, process.get(), which, nullptr, 0); };
    send(step == Step::after_commit ? SIGSTOP : signal);
    gate("SELECT pg_advisory_unlock_all()");
    if (step == Step::after_commit) {
      Rig::await("its commit", [&] {
        return gate("SELECT count(backend_xid) FROM pg_stat_activity WHERE pid = $1",
                    {caught.substr(caught.find('|') + 1)}) == "0";
      });
      send(signal);
    }
    // Otherwise it stays frozen until its monitor replaces it.
    if (dice.percent(30)) continue;
    dice.pause(800);
    send(SIGCONT);
  }
}

constexpr std::array<Fault, 27> faults{{
    {"monitor killed", 8, end_monitor<SIGKILL>},
    {"monitor terminated", 4, end_monitor<SIGTERM>},
    {"worker killed", 8, kill_worker},
    {"monitor frozen briefly", 4, freeze<false>},
    {"monitor frozen until takeover", 1, freeze<true>},
    {"monitor cut off until takeover", 1, cut_off},
    {"links gone silent", 2, silence_links},
    {"service cut before COMMIT", 12, cut_commit<Moment::before_commit, false>},
    {"service cut after COMMIT", 12, cut_commit<Moment::after_commit, false>},
    {"writer cut before COMMIT", 8, cut_commit<Moment::before_commit, true>},
    {"writer cut after COMMIT", 8, cut_commit<Moment::after_commit, true>},
    {"connections reset", 6, reset_connections},
    {"backend terminated", 8, terminate_backend},
    {"owners swapped", 4, swap_owners},
    {"backend killed", 2, kill_backend},
    {"database restarted", 2, restart_primary<false>},
    {"database crashed", 2, restart_primary<true>},
    {"standby crashed", 1, stop_standby},
    {"failover", 3, fail_over},
    {"out of connections", 2, use_up_connections},
    {"out of disk", 2, fill_disk},
    {"processes killed before COMMIT", 3, strike_processes<SIGKILL, Step::before_commit>},
    {"processes killed during COMMIT", 3, strike_processes<SIGKILL, Step::during_commit>},
    {"processes killed after COMMIT", 3, strike_processes<SIGKILL, Step::after_commit>},
    {"processes frozen before COMMIT", 1, strike_processes<SIGSTOP, Step::before_commit>},
    {"processes frozen during COMMIT", 1, strike_processes<SIGSTOP, Step::during_commit>},
    {"processes frozen after COMMIT", 1, strike_processes<SIGSTOP, Step::after_commit>},
}};

}  // namespace

std::span<const Fault> all_faults() {
  return faults;
}

void await_recovery(Rig& rig) {
  for (const int monitor : {0, 1}) {
    Rig::await("each monitor to have a share", [&] {
      if (!rig.monitor(monitor).running()) throw std::runtime_error("a monitor ended by itself");
      return rig.ask(fmt::format("SELECT count(*) >= 3 FROM dbq_store.ownership o JOIN dbq_store.running_monitor m"
                                 " ON m.id = o.monitor_id WHERE m.pid = {}",
                                 rig.monitor(monitor).pid())) == "t";
    });
  }
  // The next fault might mend a queue that this one has left standing.
  const std::string heads =
      rig.ask("SELECT ARRAY(SELECT DISTINCT ON (queue_id) id FROM dbq_store.message ORDER BY queue_id, seq)");
  Rig::await("every queue to move", [&] {
    return !rig.sound || rig.ask("SELECT count(*) FROM dbq_store.message WHERE id = ANY ('" + heads + "')") == "0";
  });
  const std::string newest = "SELECT max(n) FROM effect";
  const std::string before = rig.ask(newest);
  Rig::await("a message to be served", [&] { return rig.ask(newest) != before; });
}

}  // namespace torture
