#pragma once

// What the torture runs on: a primary with a synchronous standby, and two monitors. Each monitor, and the clients
// together, reach both servers through proxies of their own.

#include <array>
#include <atomic>
#include <fstream>
#include <random>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace torture {

using namespace tpmon::test;
using tpmon::Error;

class Dice {
 public:
  Dice(unsigned seed, unsigned stream) : engine(seed * 1000 + stream) {}

  int below(std::size_t limit) { return static_cast<int>(engine() % limit); }
  bool percent(int chance) { return below(100) < chance; }
  template <class List>
  auto& pick(List& list) {
    return list[below(std::size(list))];
  }
  // Lets the workload run on; nothing waits for a result this way.
  void pause(int most_ms) { std::this_thread::sleep_for(std::chrono::milliseconds(below(most_ms))); }

  std::mt19937 engine;
};

// A file that any thread may add lines to.
class Journal {
 public:
  explicit Journal(const std::filesystem::path& path) : file_(path) {}
  void add(const std::string& lines) {
    const std::lock_guard lock(mutex_);
    file_ << lines << std::flush;
  }

 private:
  std::mutex mutex_;
  std::ofstream file_;
};

struct Route {
  explicit Route(const std::array<Server, 2>& servers)
      : proxies{Proxy(servers[0].socket()), Proxy(servers[1].socket())} {}
  std::array<Proxy, 2> proxies;
};

class Rig {
 public:
  // Members that start or end a monitor or a server are for the thread that made the rig.
  explicit Rig(std::filesystem::path logs);

  Server& primary() { return servers_.at(primary_); }
  Server& standby() { return servers_.at(1 - primary_); }
  Proxy& proxy_to_primary(Route& route) const { return route.proxies.at(primary_); }
  // Once the primary is down: the servers change places.
  void promote();

  [[nodiscard]] std::string address(const Route& route) const;
  // As the superuser, with no proxy, and again until the primary takes it.
  std::string ask(const std::string& sql);
  // With the clients' address in TPMON_DATABASE.
  [[nodiscard]] std::unique_ptr<Process> spawn(const std::string& command) const;
  void define(int batch) const;

  Process& monitor(int which) { return *monitors_.at(which); }
  void start_monitor(int which);
  // The instance of a monitor, or nothing if it has none yet.
  std::string instance(int which);

  // Throws unless the condition comes to hold.
  static void await(const std::string& what, const std::function<bool()>& condition);

  const std::filesystem::path directory;

 private:
  std::array<Server, 2> servers_;
  int primary_ = 0;
  std::string database_;

 public:
  std::array<Route, 2> monitor_routes{Route(servers_), Route(servers_)};
  Route client_route{servers_};
  Journal puts{directory / "puts"};
  Journal replays{directory / "replays"};
  Journal skips{directory / "skips"};
  std::atomic<bool> finishing = false;
  bool sound = true;  // No part of tpmon has been broken on purpose.

 private:
  std::array<std::unique_ptr<Process>, 2> monitors_;
};

// Writers put to all but the last. Those that start with BY are ordered by key.
inline const std::array<std::string, 11> queues{"ONE",     "SEVEN",   "WIDE",      "KEYED_1", "KEYED_2", "KEYED_3",
                                                "BY_DEAD", "BY_HELD", "BY_PYTHON", "NODE",    "RELAY"};
inline const std::string groups = "G1 G7 G64 KEYED GD GH GP GN GR";

}  // namespace torture
