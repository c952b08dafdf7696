// The checks that need more than one definition: references, duplicates and allowed combinations.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/forms.hpp"
#include "definitions/settings.hpp"

namespace tpmon::definitions {
namespace {

struct Combination {
  const char* flag;
  bool with_kind_0;
  bool with_kind_1;
  bool with_user_access;
};

constexpr std::array<Combination, 8> group_options{{
    {"-p", true, true, false},
    {"-e", true, false, false},
    {"-f", true, false, false},
    {"-o", false, true, true},
    {"-s", true, true, false},
    {"--max-held-keys", true, true, false},
    {"-t", true, false, false},
    {"-c", false, true, true},
}};

template <class Entity>
using Index = std::map<std::string, const Entity*>;

class Validator {
 public:
  Validator(const Definitions& definitions, Form form, Diagnostics& diagnostics)
      : all_(definitions), form_(form), diagnostics_(diagnostics) {}

  void run() {
    if (all_.queues.size() > most_queues) {
      return error(all_.queues[most_queues].line, "there are more than {} queues", most_queues);
    }
    if (all_.groups.size() > most_groups) {
      return error(all_.groups[most_groups].line, "there are more than {} groups", most_groups);
    }
    if (all_.schedules.size() > most_schedules)
      return error(all_.schedules[most_schedules].line, "there are more than {} schedules", most_schedules);
    // A file that only names its queue manager leaves the queues to MQSC.
    if (all_.queues.empty() && (all_.name == Definitions().name || !all_.groups.empty()) &&
        diagnostics_.errors() == 0)
      error(0, "no queue is defined");
    groups_ = index(all_.groups, "group", [](const Group& each) { return each.name; });
    queues_ = index(all_.queues, "queue", [](const Queue& each) { return each.name; });
    processes_ = index(all_.processes, "process", [](const Process& each) { return each.name; });
    index(all_.resource_managers, "resource manager", [](const ResourceManager& each) {
      return each.suffix.empty() ? each.name : each.name + " " + each.suffix;
    });
    index(all_.services, "service", [](const Service& each) {
      return each.name.empty() ? "" : each.name + (each.is_only_called() ? "" : " of " + each.service_group);
    });
    for (const Queue& queue : all_.queues) check(queue);
    for (const Group& group : all_.groups) check(group);
    for (const Service& service : all_.services) check(service);
    for (const Process& process : all_.processes) check(process);
    index(all_.schedules, "schedule", [](const Schedule& each) { return each.name; });
    // A value that the reader has refused would look as if it were missing.
    if (diagnostics_.errors() == 0)
      std::ranges::for_each(all_.schedules, [&](const Schedule& each) { check(each); });
    if (diagnostics_.errors() == 0) check_rates();
    if (diagnostics_.errors() == 0) warn_of_unserved_queues();
  }

 private:
  template <class... Args>
  void error(int line, fmt::format_string<Args...> format, Args&&... args) {
    diagnostics_.error(line, fmt::format(format, std::forward<Args>(args)...));
  }

  template <class Entity, class Key>
  Index<Entity> index(const std::vector<Entity>& entities, const char* noun, Key key) {
    Index<Entity> result;
    for (const Entity& entity : entities) {
      const auto [first, fresh] = result.emplace(key(entity), &entity);
      if (!fresh && !first->first.empty()) {
        error(entity.line, "{} {} is already defined on line {}", noun, first->first, first->second->line);
      }
    }
    return result;
  }

  // An empty name was reported by the reader.
  template <class Entity>
  const Entity* refer(const Index<Entity>& known, const char* noun, const std::string& name, int line) {
    if (const auto found = known.find(name); found != known.end()) return found->second;
    if (name.empty() || diagnostics_.full()) return nullptr;
    std::vector<std::string> names;
    // Each suggestion costs a pass over all the names.
    constexpr std::size_t most_suggestions = 20;
    if (diagnostics_.errors() < most_suggestions) {
      for (const auto& each : known) names.push_back(each.first);
    }
    error(line, "{} {} is not defined{}", noun, name, suggestion(name, names));
    return nullptr;
  }

  template <class Entity>
  [[nodiscard]] std::string option(const std::string& flag, const std::string& value = {}) const {
    const std::string& name = find_setting<Entity>(Form::text, flag)->name(form_);
    return value.empty() ? name : name + (form_ == Form::yaml ? ": " : " ") + value;
  }

  void check(const Queue& queue) {
    refer(groups_, "group", queue.group, queue.line);
    try {
      if (!queue.by_mqsc && !queue.name.empty()) check_queue_name(queue.name);
    } catch (const Error& name) {
      error(queue.line, "{}, or mark it as MQSC's with {}", name.what(),
            option<Queue>("--mqsc", form_ == Form::yaml ? "true" : ""));
    }
    filled_.insert(queue.group);
    // Beside resource managers with databases of their own, a misspelt name would put the queue in the wrong one.
    const bool named = std::ranges::any_of(all_.resource_managers, [&](const ResourceManager& each) {
      return each.name == queue.resource_manager && each.suffix == queue.suffix;
    });
    const bool standard = queue.resource_manager == defaults<Queue>(form_).resource_manager ||
                          queue.resource_manager == defaults<Queue>(Form::yaml).resource_manager;
    if (!named && !standard && !all_.resource_managers.empty() && unknown_.insert(queue.resource_manager).second) {
      diagnostics_.warning(queue.line, "resource manager " + queue.resource_manager +
                                           " is not defined, so its queues live in the queue manager's database");
    }
  }

  void check(const Group& group) {
    const bool user = group.access == Access::user;
    if (user && group.kind != 1)
      error(group.line, "{} needs {}", option<Group>("-u", "user"), option<Group>("-k", "1"));
    for (const Combination& rule : group_options) {
      const auto& setting = *find_setting<Group>(Form::text, rule.flag);
      if (setting.write(group, form_) == setting.write(Group{}, form_)) continue;
      if (user && !rule.with_user_access) {
        const bool implied = form_ == Form::yaml && setting.text == "-p";
        error(group.line, "{} cannot be used with {}", implied ? "a service" : setting.name(form_),
              option<Group>("-u", "user"));
      } else if (!user && !(group.kind == 1 ? rule.with_kind_1 : rule.with_kind_0)) {
        error(group.line, "{} needs {}", setting.name(form_), option<Group>("-k", group.kind == 1 ? "0" : "1"));
      }
    }
    if (!group.process.empty() && (!group.reader.empty() || group.flag_t)) {
      error(group.line, "{} cannot be used with {}", option<Group>("-f"),
            option<Group>(group.flag_t ? "-t" : "-e"));
    }
    if (group.ordering != Ordering::key && (group.max_held_keys || group.on_rollback_limit == LimitAction::hold)) {
      error(group.line, "{} needs {}",
            group.max_held_keys ? option<Group>("--max-held-keys") : option<Group>("-s", "hold"),
            option<Group>("--ordering", "key"));
    }
    if (group.history.count() > 0 && group.history_bodies > group.history) {
      error(group.line, "{} cannot be longer than {}", option<Group>("--history-bodies"),
            option<Group>("--history"));
    }
    if (all_.rules.inhibit_use && group.kind != 1) {
      error(group.line, "{} needs {} on every group", option<Rules>("dbq_inhibit_use"), option<Group>("-k", "1"));
    }
    if (group.flag_t || group.flag_c) {
      diagnostics_.warning(group.line,
                           option<Group>(group.flag_t ? "-t" : "-c") + " is accepted and has no effect");
    }
    refer(processes_, "process", group.process, group.line);
    if (!filled_.contains(group.name)) diagnostics_.warning(group.line, "group " + group.name + " has no queues");
    if (const auto namesake = queues_.find(group.name);
        namesake != queues_.end() && namesake->second->group != group.name) {
      diagnostics_.warning(
          group.line,
          "group " + group.name + " has the name of another group's queue, so an authority on one is on both");
    }
    if (group.service_group.empty()) return;
    if (const auto [first, fresh] = served_.emplace(group.service_group, &group); !fresh) {
      error(group.line, "service group {} already serves group {}", group.service_group, first->second->name);
    }
  }

  void check(const Service& service) {
    if (service.is_only_called()) check_callee(service);
    const Group* group = refer(served_, "a queue group served by", service.service_group, service.line);
    for (const std::string& name : service.queues) {
      const Queue* queue = refer(queues_, "queue", name, service.line);
      if (queue == nullptr || group == nullptr) continue;
      if (queue->group != group->name) error(service.line, "queue {} is not in group {}", name, group->name);
      if (const auto [first, fresh] = claimed_.emplace(name, &service); !fresh) {
        error(service.line, "queue {} is already read by service {}", name, first->second->name);
      }
    }
    if (service.max_queues && std::ssize(service.queues) > *service.max_queues) {
      error(service.line, "{} queues are listed, but {} allows {}", service.queues.size(), option<Service>("-n"),
            *service.max_queues);
    }
    if (group != nullptr && group->ordering == Ordering::key && !service.runs_apart() &&
        service.max_transactions > all_.service_threads()) {
      diagnostics_.warning(service.line,
                           fmt::format("{} is {}, but a monitor has only {}", option<Service>("-t"),
                                       *service.max_transactions, counted(all_.service_threads(), "thread")));
    }
    if (!service.entry.empty() && service.module.empty() && all_.modules.empty()) {
      error(service.line, "entry {} needs a module to load it from", service.entry);
    }
    if (!service.sql.empty() && !service.module.empty()) error(service.line, "a SQL service has no module");
    if (!service.command.empty() && !service.module.empty())
      error(service.line, "a service with a command has no module");
    if (!service.sql.empty() && service.processes) error(service.line, "a SQL service has no processes");
    if (service.runs_apart() && service.most_transactions() > most_apart)
      error(service.line, "a service in other processes may have at most {} transactions at once", most_apart);
    const Service* namesake = code_.emplace(service.name, &service).first->second;
    if (namesake->sql != service.sql || namesake->entry != service.entry || namesake->command != service.command) {
      error(service.line, "service {} runs other code on line {}", service.name, namesake->line);
    }
  }

  // It runs in its caller's transaction, on that one's terms.
  void check_callee(const Service& service) {
    const Service terms_alone = [&] {
      Service rest = service;
      rest.name = rest.sql = rest.module = rest.entry = "";
      return rest;
    }();
    for (const Stated& each : stated(terms_alone, form_)) {
      error(service.line, "service {} has no {}, so it is only called, and cannot have {}", service.name,
            form_ == Form::yaml ? "group" : "-p", each.name);
    }
  }

  void check(const Process& process) {
    const std::vector<std::string> parts = split(process.address, ':');
    if (parts.size() < 2 || parts.size() > 3 || std::ranges::any_of(parts, &std::string::empty)) {
      return error(process.line, "{}: '{}' is not host:port or host:port:local-host", option<Process>("-h"),
                   process.address);
    }
    if (process.bind && parts.size() < 3) {
      error(process.line, "{} needs the address as host:port:local-host", option<Process>("-b"));
    }
    try {
      parse_integer(parts[1], 1, 65'535);
    } catch (const Error& port) {
      error(process.line, "the port {}", port.what());
    }
  }

  void check(const Schedule& schedule) {
    if (schedule.cron.empty() != schedule.every.has_value())
      error(schedule.line, "schedule {} needs either {} or {}", schedule.name, option<Schedule>("--cron"),
            option<Schedule>("--every"));
    if (schedule.queue.empty()) error(schedule.line, "schedule {} needs {}", schedule.name, option<Schedule>("-q"));
    if (schedule.key.size() > 1024)
      error(schedule.line, "the key of schedule {} is longer than 1024 bytes", schedule.name);
    if (!is_utf8(schedule.body + schedule.key + schedule.zone))
      error(schedule.line, "schedule {} is not UTF-8 text", schedule.name);
    refer(queues_, "queue", schedule.queue, schedule.line);
  }

  // A service's calls are counted in the database where it runs.
  void check_rates() {
    std::map<const Service*, std::set<const ResourceManager*>> homes;
    for (const auto& [queue, service] : assign_queues(all_)) {
      if (service->rate && homes[service].insert(all_.home_of(*queue)).second && homes[service].size() == 2)
        error(service->line, "{} needs all of the service's queues in one database", option<Service>("--rate"));
    }
  }

  void warn_of_unserved_queues() {
    Index<Queue> unserved = queues_;
    for (const Assignment& assignment : assign_queues(all_)) unserved.erase(assignment.queue->name);
    std::set<std::string> warned;
    for (const auto& [name, queue] : unserved) {
      const Group& group = *groups_.at(queue->group);
      if (group.access == Access::uap && group.read_here(all_.name) && warned.insert(group.name).second) {
        diagnostics_.warning(queue->line, "no service reads queue " + name);
      }
    }
  }

  const Definitions& all_;
  Form form_;
  Diagnostics& diagnostics_;
  Index<Group> groups_;
  Index<Group> served_;
  Index<Queue> queues_;
  Index<Process> processes_;
  Index<Service> claimed_;
  Index<Service> code_;
  std::set<std::string> filled_;
  std::set<std::string> unknown_;
};

}  // namespace

void validate(const Definitions& definitions, Form form, Diagnostics& diagnostics) {
  Validator(definitions, form, diagnostics).run();
}

}  // namespace tpmon::definitions
