#pragma once

// What a definitions file says, whichever form it was written in. Members default to TP1/EE's values;
// defaults<T>(Form::yaml) gives YAML's safer ones.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "base/endpoint.hpp"
#include "base/log_format.hpp"

namespace tpmon::definitions {

enum class Form { text, yaml };

constexpr std::size_t most_queues = 32'000;
constexpr std::size_t most_groups = 1'000;
constexpr std::size_t most_schedules = 1'000;

enum class StartMode { no, start, restart, all };
enum class EndCheck { no, uap };
enum class Access { uap, user };
enum class ReadBy { my, other };
enum class LimitAction { stop, dead_letter, hold };
enum class Ordering { queue, key };
enum class Order { rotation, priority };
enum class ClusterAccess { xmitq, rqmname };
enum class Missed { once, all, skip };
enum class Isolation { read_committed, repeatable_read, serializable };

constexpr int most_threads = 255;
constexpr int most_apart = 1'024;  // The transactions of a service that runs in other processes.
constexpr int default_max_held_keys = 1'000;

struct Rate {
  int calls = 1;
  std::chrono::milliseconds per = std::chrono::seconds(1);
  bool operator==(const Rate&) const = default;
};

struct Rules {
  int rollback_retry_count = 5;
  int reqbuf_retry_timer = 1;  // In units of 100 ms.
  int readcheckmsg_interval_s = 180;
  int endcheckmsg_interval_s = 180;
  EndCheck endcheck_mode = EndCheck::uap;
  StartMode uap_stop = StartMode::no;
  int read_error_uap_stop = 1;
  bool inhibit_use = false;
  bool inhibit_command = false;  // eedbqinhibit works even without inhibit_use.
  bool keep_stopped = false;     // No start resumes a stopped queue.
  std::chrono::milliseconds dedup_window = std::chrono::days(7);
};

struct Queue {
  int line = 0;
  std::string name;
  std::string group;
  std::optional<int> capacity = 1000;  // None is unlimited.
  std::string resource_manager;
  std::string suffix;
  std::optional<StartMode> uap_stop;
  bool by_mqsc = false;  // MQSC sets its limits, and its name follows MQ's rules.
};

struct Group {
  int line = 0;
  std::string name;
  std::string service_group;
  int kind = 0;
  std::string reader;
  std::string process;
  std::optional<ReadBy> read_by;
  Access access = Access::uap;
  std::optional<LimitAction> on_rollback_limit;
  Ordering ordering = Ordering::queue;
  std::optional<int> max_held_keys;
  std::chrono::milliseconds history{0};  // None if this and the next are zero.
  std::chrono::milliseconds history_bodies{0};
  bool flag_t = false;
  bool flag_c = false;

  [[nodiscard]] bool read_here(const std::string& monitor) const;
  [[nodiscard]] LimitAction limit_action() const;
};

constexpr int largest_batch = 10'000;

struct Service {
  int line = 0;
  std::string name;
  std::string service_group;
  std::string sql;
  std::string module;
  std::string entry;
  std::vector<std::string> command;
  std::optional<int> processes;
  std::vector<std::string> queues;
  std::optional<int> max_queues;
  std::optional<int> max_transactions;
  Order order = Order::rotation;
  int batch = 1;
  std::chrono::milliseconds timeout{0};  // Zero is no limit.
  std::chrono::milliseconds backoff{100};
  Isolation isolation = Isolation::read_committed;
  std::optional<int> max_attempts;
  std::optional<Rate> rate;
  std::optional<bool> prefer_indexes;
  std::string role;  // Empty for the monitor's own.

  // Its function, its entry or its program.
  [[nodiscard]] std::string code() const { return command.empty() ? sql + entry : command.front(); }
  // A batch leaves many versions of each row that it updates, and a scan of a small table would read them all.
  [[nodiscard]] bool prefers_indexes() const { return prefer_indexes.value_or(batch > 1); }
  // Whether its code runs in processes of its own, and not in the worker.
  [[nodiscard]] bool runs_apart() const { return !command.empty() || processes; }
  // In one monitor. Nothing if only the monitor's threads bound it.
  [[nodiscard]] std::optional<int> most_transactions() const;
  // It reads no queue: other services call it.
  [[nodiscard]] bool is_only_called() const { return service_group.empty(); }
};

struct ResourceManager {
  int line = 0;
  std::string name;
  std::string suffix;
  std::string database;
};

struct Process {
  int line = 0;
  std::string name;
  std::string address;
  bool bind = false;
};

struct Schedule {
  int line = 0;
  std::string name;
  std::string cron;
  std::optional<std::chrono::milliseconds> every;
  std::string zone = "UTC";
  std::string queue;
  std::string body;  // Its name, if this is empty.
  std::string key;
  Missed missed = Missed::once;
};

struct Variable {
  std::string name;
  std::string value;
};

struct Definitions {
  std::filesystem::path file;
  std::string name = "TPMON";
  std::string database;
  std::optional<int> threads;
  int run_queue = 1024;
  std::vector<std::string> modules;
  std::vector<std::string> setup;
  std::optional<ClusterAccess> cluster_access;
  LogFormat log_format = LogFormat::text;
  std::chrono::milliseconds audit_kept = std::chrono::days(3660);  // Zero is for ever.
  std::optional<Endpoint> metrics;
  std::optional<Endpoint> console;
  std::string console_certificate;
  std::string console_key;
  std::chrono::milliseconds console_login = std::chrono::hours(12);
  Rules rules;
  std::vector<Variable> environment;
  std::vector<ResourceManager> resource_managers;
  std::vector<Process> processes;
  std::vector<Group> groups;
  std::vector<Queue> queues;
  std::vector<Service> services;
  std::vector<Schedule> schedules;

  // As stated, or else 4, or enough for a service of a group that is ordered by key and one more.
  [[nodiscard]] int service_threads() const;
  [[nodiscard]] std::filesystem::path resolve(const std::string& path) const;
  // The queue's resource manager, if that has a connection string of its own.
  [[nodiscard]] const ResourceManager* home_of(const Queue& queue) const;
  // The database that the file names for the queue manager; empty when it names none.
  [[nodiscard]] std::string own_database() const;
};

// Which service takes which queue, in each service's order of priority.
struct Assignment {
  const Queue* queue;
  const Service* service;
};
std::vector<Assignment> assign_queues(const Definitions& definitions);

template <class Entity>
Entity defaults(Form /*form*/) {
  return {};
}
template <>
Rules defaults<Rules>(Form form);
template <>
Queue defaults<Queue>(Form form);
template <>
Group defaults<Group>(Form form);

}  // namespace tpmon::definitions
