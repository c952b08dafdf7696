#include "dbq/apply.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "dbq/json.hpp"
#include "dbq/schema.hpp"
#include "definitions/load.hpp"
#include "definitions/settings.hpp"

namespace tpmon::dbq {
namespace {

using definitions::Definitions;
using definitions::Form;

std::string name_of(const definitions::ResourceManager& manager) {
  return manager.suffix.empty() ? manager.name : manager.name + "/" + manager.suffix;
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

// ":NUMBER", unless the script has that line twice. The database may have counted from a function's body.
std::string place_of(const std::string& line, std::string_view script) {
  const std::size_t at = script.find(line);
  if (line.empty() || at == std::string::npos || at != script.rfind(line)) return "";
  return fmt::format(":{}", 1 + std::ranges::count(script.substr(0, at), '\n'));
}

class Applier {
 public:
  Applier(Databases& databases, const Definitions& definitions, const Actor& actor, bool dry_run)
      : databases_(databases), all_(definitions), actor_(actor), dry_run_(dry_run) {
    for (const auto& group : all_.groups) groups_[group.name] = &group;
    for (const auto& queue : all_.queues) {
      if (const auto* manager = all_.home_of(queue)) place(name_of(*manager));
    }
  }

  // The queue manager's database comes last, so that it never forwards to a queue that is not there yet.
  std::vector<std::string> run() {
    for (auto home = homes_.rbegin(); home != homes_.rend(); ++home) apply_at(*home);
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
    const bool dead_letter = at_home && group.on_rollback_limit == definitions::LimitAction::dead_letter;
    return {{"name", queue.name},
            {"owner", owned ? Json(all_.name) : Json()},
            {"retired", false},
            {"group_name", queue.group},
            {"capacity", queue.capacity ? Json(*queue.capacity) : Json()},
            {"access", group.access == definitions::Access::user ? "user" : "uap"},
            {"movable", group.kind == 1},
            {"reader_address", process == all_.processes.end() ? Json() : Json(process->address)},
            {"forward_to", at_home ? Json() : Json(home_of(queue))},
            {"rollback_retry_count", all_.rules.rollback_retry_count},
            {"on_rollback_limit", dead_letter ? "dead_letter" : "stop"},
            {"fault_level", all_.rules.read_error_uap_stop},
            {"inhibit_on_fault", all_.rules.inhibit_use},
            {"inhibit_by_command", all_.rules.inhibit_use || all_.rules.inhibit_command},
            {"dedup_window", interval_text(all_.rules.dedup_window)},
            {"history", at_home && group.history.count() > 0 ? Json(interval_text(group.history)) : Json()},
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
        if (each.shape != definitions::Shape::list) settings[each.name] = each.values.front();
      }
      services.push_back({{"group_name", group_served_by.at(service.service_group)},
                          {"name", service.name},
                          {"settings", settings}});
    }
    return services;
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
            {"satellite", home != manager_home},
            {"queues", queues},
            {"services", describe_services()},
            {"assignments", assignments},
            {"resource_managers", managers}};
  }

  void note(const std::string& home, const std::string& change) {
    changes_.push_back(home == manager_home ? change : "on " + home + ": " + change);
  }

  void prepare(const std::string& home, const Json& wanted) {
    Connection& connection = databases_.at(home);
    Array names(Array::Of::text);
    for (const Json& queue : wanted["queues"]) names.add(queue["name"].get_ref<const std::string&>());
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    for (bool more = true; more;) {
      try {
        Transaction transaction(connection);
        for (const std::string& step : migrate(connection)) note(home, step);
        more = connection.query("SELECT dbq_store.make_sequences($1, 500)", {names}).boolean();
        transaction.commit();
      } catch (const Error& error) {
        if (error.reason() != Reason::not_yet || std::chrono::steady_clock::now() >= deadline) throw;
        std::this_thread::sleep_for(std::chrono::milliseconds(400));
      }
    }
  }

  void apply_at(const std::string& home) {
    Connection& connection = databases_.at(home);
    const Json wanted = describe(home);
    if (!dry_run_) prepare(home, wanted);
    Transaction transaction(connection);
    for (const std::string& step : migrate(connection)) note(home, step);
    connection.script("SET LOCAL lock_timeout = '2s'");
    const Result rows = connection.query("SELECT * FROM dbq_store.apply($1, $2, $3, $4)",
                                         {to_text(wanted), dry_run_, actor_.who, null_if_empty(actor_.why)});
    for (int row = 0; row < rows.rows(); ++row) {
      note(home, (rows.is_null(row, 0) ? "" : "queue " + rows.text(row, 0) + ": ") + rows.text(row, 1));
    }
    if (home == manager_home) {
      for (const std::string& script : all_.setup) run_setup(connection, script);
    }
    if (!dry_run_) transaction.commit();
  }

  void run_setup(Connection& connection, const std::string& script) {
    const std::string sql = definitions::read_text_file(all_.resolve(script));
    const Result changed = connection.query(
        "INSERT INTO dbq_store.setup_script AS s VALUES ($1, $2, sha256($3)) ON CONFLICT (reader, name)"
        " DO UPDATE SET digest = excluded.digest WHERE s.digest <> excluded.digest",
        {all_.name, script, Bytes{sql}});
    if (changed.affected_rows() == 0) return;
    note(manager_home, "setup script " + script + ": run");
    if (dry_run_) return;
    try {
      // Through EXECUTE, a COMMIT in the script is an error and cannot end this transaction.
      connection.query("SELECT dbq_store.run_script($1)", {sql});
    } catch (const Error& error) {
      if (error.reason() != Reason::failed) throw;
      throw Error(
          Reason::definitions,
          fmt::format("{}{}: {}", all_.resolve(script).string(), place_of(error.sql_line, sql), error.what()),
          "Nothing was applied. A setup script holds plain SQL, with no BEGIN or COMMIT, and must be safe to "
          "run again.");
    }
  }

  Databases& databases_;
  const Definitions& all_;
  const Actor& actor_;
  bool dry_run_;
  std::map<std::string, const definitions::Group*> groups_;
  std::vector<std::string> homes_{manager_home};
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
                               bool dry_run) {
  return Applier(databases, definitions, actor, dry_run).run();
}

}  // namespace tpmon::dbq
