#include "dbq/catalog/apply.hpp"

#include <deque>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/values.hpp"
#include "dbq/catalog/deployment.hpp"
#include "dbq/catalog/queue_entries.hpp"
#include "dbq/catalog/schema.hpp"
#include "dbq/pg/report.hpp"
#include "dbq/queue/stored_format.hpp"
#include "definitions/cron.hpp"
#include "definitions/settings.hpp"

namespace tpmon::dbq {
namespace {

Json interval_or_null(std::chrono::milliseconds time) {
  return time.count() > 0 ? Json(interval_text(time)) : Json();
}

using definitions::Definitions;
using definitions::Form;

std::string name_of(const definitions::ResourceManager& manager) {
  return manager.suffix.empty() ? manager.name : manager.name + "/" + manager.suffix;
}

const char* name_of(definitions::LimitAction action) {
  return limit_action_names.at(static_cast<std::size_t>(action));
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

// Two connection strings name one database if a lock taken through one is seen through the other.
bool same_database(Connection& one, Connection& other) {
  const Transaction holding(one);
  const std::string key =
      one.query("SELECT k, pg_advisory_xact_lock(k) FROM hashtextextended(gen_random_uuid()::text, 0) k").text();
  return !other.query("SELECT pg_try_advisory_xact_lock($1::bigint)", {key}).boolean();
}

class Applier {
 public:
  Applier(Databases& databases, const Definitions& definitions, const Actor& actor, const ApplyOptions& options)
      : databases_(databases), all_(definitions), actor_(actor), options_(options) {
    for (const auto& group : all_.groups) groups_[group.name] = &group;
    for (const auto& queue : all_.queues) {
      if (const auto* manager = all_.home_of(queue)) place(name_of(*manager));
    }
  }

  std::vector<std::string> run() {
    // The queue manager's database comes last, so that it never forwards to a queue that is not there yet.
    std::ranges::reverse(homes_);
    for (const std::string& home : homes_) wanted_[home] = describe(home);
    // Each host may reach the other databases by its own addresses.
    Json catalog = wanted_[manager_home];
    catalog.erase("resource_managers");
    const Deployment deployment(all_, to_text(catalog));
    if (options_.dry_run) {
      patiently([&] { go_through(deployment, Pass::dry_run); });
      return changes_;
    }
    // A migration commits ahead of the rest and ends the older monitors, so all that could refuse is tried first.
    if (std::ranges::any_of(homes_, [&](const std::string& home) { return is_outdated(databases_.at(home)); })) {
      patiently([&] { go_through(deployment, Pass::rehearsal); });
      changes_.clear();
    }
    for (const std::string& home : homes_) prepare(home);
    go_through(deployment, Pass::real);
    return changes_;
  }

 private:
  void place(const std::string& manager) {
    if (home_by_manager_.contains(manager)) return;
    for (const std::string& home : homes_) {
      if (databases_.address(home) == databases_.address(manager) ||
          same_database(databases_.at(home), databases_.at(manager))) {
        home_by_manager_[manager] = home;
        return;
      }
    }
    home_by_manager_[manager] = homes_.emplace_back(manager);
  }

  [[nodiscard]] std::string home_of(const definitions::Queue& queue) const {
    const auto* manager = all_.home_of(queue);
    return manager == nullptr ? manager_home : home_by_manager_.at(name_of(*manager));
  }

  [[nodiscard]] bool reads_at(const std::string& home) const {
    return home == manager_home || std::ranges::any_of(all_.queues, [&](const auto& queue) {
             return groups_.at(queue.group)->read_here(all_.name) && home_of(queue) == home;
           });
  }

  // A row of dbq_store.queue. Away from its home, a queue is one that these definitions' monitor forwards.
  [[nodiscard]] Json describe(const definitions::Queue& queue, bool at_home) const {
    const definitions::Group& group = *groups_.at(queue.group);
    const bool owned = !at_home || group.read_here(all_.name);
    const auto process = std::ranges::find(all_.processes, group.process, &definitions::Process::name);
    const bool by_key = at_home && group.ordering == definitions::Ordering::key;
    return {
        {"name", queue.name},
        {"owner", owned ? Json(all_.name) : Json()},
        {"retired", false},
        {"group_name", queue.group},
        {"capacity", queue.capacity ? Json(*queue.capacity) : Json()},
        {"access", group.access == definitions::Access::user ? "user" : "uap"},
        {"movable", group.kind == 1},
        {"reader_address", process == all_.processes.end() ? Json() : Json(process->address)},
        {"forward_to", at_home ? Json() : Json(home_of(queue))},
        {"rollback_retry_count", all_.rules.rollback_retry_count},
        {"on_rollback_limit", name_of(at_home ? group.limit_action() : definitions::LimitAction::stop)},
        {"ordering", by_key ? Json("key") : Json()},
        {"max_held_keys", by_key ? Json(group.max_held_keys.value_or(definitions::default_max_held_keys)) : Json()},
        {"fault_level", all_.rules.read_error_uap_stop},
        {"inhibit_on_fault", all_.rules.inhibit_use},
        {"inhibit_by_command", all_.rules.inhibit_use || all_.rules.inhibit_command},
        {"dedup_window", interval_text(all_.rules.dedup_window)},
        {"history", interval_or_null(std::max(group.history, group.history_bodies))},
        {"history_bodies", interval_or_null(group.history_bodies)},
        {"reader", or_null(owned ? all_.name : group.reader)},
        {"stop_survives_start", false},
        {"by_mqsc", queue.by_mqsc}};
  }

  [[nodiscard]] Json describe_services() const {
    std::map<std::string, std::string> group_served_by;
    for (const auto& group : all_.groups) group_served_by[group.service_group] = group.name;
    Json services = Json::array();
    for (const definitions::Service& service : all_.services) {
      Json settings = Json::object();
      for (const auto& each : definitions::stated(service, Form::yaml)) {
        // A monitor takes a command from its own file, and the arguments may hold a secret.
        if (each.shape != definitions::Shape::list || each.name == "command")
          settings[each.name] = each.values.front();
      }
      services.push_back({{"group_name", service.is_only_called() ? "" : group_served_by.at(service.service_group)},
                          {"name", service.name},
                          {"settings", settings}});
    }
    return services;
  }

  // Rows of dbq_store.schedule. They are kept in the queue manager's database, which forwards to the others.
  [[nodiscard]] Json describe_schedules() const {
    Json schedules = Json::array();
    for (const definitions::Schedule& schedule : all_.schedules) {
      Json& row = schedules.emplace_back(
          Json{{"name", schedule.name},
               {"queue", schedule.queue},
               {"zone", schedule.zone},
               {"key", or_null(schedule.key)},
               {"timing", schedule.every ? "every " + format_duration(*schedule.every) : schedule.cron},
               {"body", schedule.body.empty() ? schedule.name : schedule.body},
               {"missed", definitions::find_setting<definitions::Schedule>(Form::yaml, "missed")
                              ->write(schedule, Form::yaml)
                              .front()}});
      if (schedule.every) {
        row["every"] = interval_text(*schedule.every);
        continue;
      }
      const definitions::Cron cron = definitions::parse_cron(schedule.cron);
      row["cron"] = {{"minutes", cron.minutes}, {"hours", cron.hours},       {"days", cron.days},
                     {"months", cron.months},   {"weekdays", cron.weekdays}, {"either_day", cron.either_day}};
    }
    return schedules;
  }

  [[nodiscard]] Json describe(const std::string& home) const {
    const bool reading = reads_at(home);
    Json queues = Json::array();
    for (const auto& queue : all_.queues) {
      if (reading || home_of(queue) == home) queues.push_back(describe(queue, home_of(queue) == home));
    }
    Json assignments = Json::array();
    std::map<const definitions::Service*, int> taken;
    for (const auto& [queue, service] : definitions::assign_queues(all_)) {
      const int priority = ++taken[service];
      if (home_of(*queue) == home) {
        assignments.push_back({{"queue", queue->name}, {"service", service->name}, {"priority", priority}});
      }
    }
    Json managers = Json::object();
    for (const std::string& other : homes_) {
      if (home == manager_home && other != home) managers[other] = without_password(databases_.address(other));
    }
    const bool by_name = all_.cluster_access == definitions::ClusterAccess::rqmname;
    return {{"name", all_.name},
            {"cluster_access", all_.cluster_access ? Json(by_name ? "RQMName" : "XmitQ") : Json()},
            {"of_resource_manager", home != manager_home},
            {"queues", queues},
            {"services", describe_services()},
            {"assignments", assignments},
            {"schedules", home == manager_home ? describe_schedules() : Json::array()},
            {"resource_managers", managers}};
  }

  void note(const std::string& home, const std::string& change) {
    changes_.push_back(home == manager_home ? change : "on " + home + ": " + change);
  }

  void prepare(const std::string& home) {
    Connection& connection = databases_.at(home);
    Array names(Array::Of::text);
    for (const Json& queue : wanted_[home]["queues"]) names.add(queue["name"].get_ref<const std::string&>());
    for (bool more = true; more;) {
      patiently([&] {
        Transaction transaction(connection);
        for (const std::string& step : migrate(connection)) note(home, step);
        more = connection.query("SELECT dbq_store.make_sequences($1, 500)", {names}).boolean();
        transaction.commit();
      });
    }
  }

  // Again for a few seconds, while other sessions hold what a migration must lock.
  void patiently(const std::function<void()>& work) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    const std::vector<std::string> noted = changes_;
    for (;; changes_ = noted) {
      try {
        return work();
      } catch (const Error& error) {
        if (error.reason() != Reason::not_yet || std::chrono::steady_clock::now() >= deadline) throw;
        std::this_thread::sleep_for(std::chrono::milliseconds(400));
      }
    }
  }

  // Only a real one commits, and only once all has passed. A dry run leaves out the setup scripts too.
  enum class Pass { dry_run, rehearsal, real };

  void go_through(const Deployment& deployment, Pass pass) {
    Connection& manager = databases_.manager();
    std::deque<Transaction> transactions;
    for (const std::string& home : homes_) transactions.emplace_back(databases_.at(home));
    // This one comes first, or two applies could wait for each other where no server would see it.
    lock_for_apply(manager);
    for (const std::string& home : homes_) {
      for (const std::string& step : migrate(databases_.at(home))) note(home, step);
    }
    if (options_.for_a_start) deployment.check_not_superseded(manager);
    for (const std::string& home : homes_) apply_at(home, pass);
    deployment.record(manager);
    for (const std::string& script : deployment.run_scripts(manager, pass == Pass::dry_run))
      note(manager_home, "setup script " + script + ": run");
    for (const std::string& home : homes_) {
      if (options_.check) options_.check(home);
    }
    for (const std::string& home : homes_) databases_.at(home).query("SELECT dbq_store.apply_groups(true)");
    if (pass != Pass::real) return;
    for (Transaction& transaction : transactions) transaction.commit();
  }

  void apply_at(const std::string& home, Pass pass) {
    Connection& connection = databases_.at(home);
    // One database's transaction is idle while another runs the scripts.
    connection.script("SET LOCAL lock_timeout = '2s'; SET LOCAL idle_in_transaction_session_timeout = 0");
    const Result rows =
        connection.query("SELECT * FROM dbq_store.apply($1, $2, $3, $4)",
                         {to_text(wanted_[home]), pass != Pass::real, actor_.who, null_if_empty(actor_.why)});
    for (int row = 0; row < rows.rows(); ++row) {
      note(home, (rows.is_null(row, 0) ? "" : "queue " + rows.text(row, 0) + ": ") + rows.text(row, 1));
    }
  }

  Databases& databases_;
  const Definitions& all_;
  const Actor& actor_;
  const ApplyOptions& options_;
  std::map<std::string, const definitions::Group*> groups_;
  std::vector<std::string> homes_{manager_home};
  std::map<std::string, Json> wanted_;  // By home.
  std::map<std::string, std::string> home_by_manager_;
  std::vector<std::string> changes_;
};

}  // namespace

Addresses addresses_of(const Definitions& definitions, const std::string& manager) {
  Addresses addresses{{manager_home, manager}};
  for (const auto& each : definitions.resource_managers) {
    if (!each.database.empty()) addresses.emplace(name_of(each), each.database);
  }
  return addresses;
}

std::vector<std::string> apply(Databases& databases, const Definitions& definitions, const Actor& actor,
                               const ApplyOptions& options) {
  return Applier(databases, definitions, actor, options).run();
}

std::vector<std::string> services_with_processes(Connection& connection, const std::string& monitor) {
  return connection.query("SELECT dbq_store.services_with_processes($1)", {monitor}).texts();
}

void replace_processes(Connection& connection, const std::string& monitor, const std::string& service) {
  connection.query("SELECT dbq_store.replace_processes($1, $2)", {monitor, service});
}

}  // namespace tpmon::dbq
