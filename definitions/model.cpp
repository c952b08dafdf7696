#include "definitions/model.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

namespace tpmon::definitions {

bool Group::read_here(const std::string& monitor) const {
  return read_by != ReadBy::other && process.empty() && (reader.empty() || reader == monitor);
}

std::filesystem::path Definitions::resolve(const std::string& path) const {
  return (file.parent_path() / path).lexically_normal();
}

const ResourceManager* Definitions::home_of(const Queue& queue) const {
  const auto found = std::ranges::find_if(resource_managers, [&](const ResourceManager& each) {
    return each.name == queue.resource_manager && each.suffix == queue.suffix && !each.database.empty();
  });
  return found == resource_managers.end() ? nullptr : &*found;
}

std::string Definitions::own_database() const {
  if (!database.empty()) return database;
  // A queue whose resource manager has no connection string must not land in another one's database.
  if (!std::ranges::all_of(queues, [&](const Queue& queue) { return home_of(queue) != nullptr; })) return {};
  const auto first =
      std::ranges::find_if(resource_managers, [](const auto& each) { return !each.database.empty(); });
  return first == resource_managers.end() ? "" : first->database;
}

std::vector<Assignment> assign_queues(const Definitions& definitions) {
  std::map<std::string, const Queue*> unclaimed;
  for (const Queue& queue : definitions.queues) unclaimed.emplace(queue.name, &queue);

  std::vector<Assignment> assignments;
  for (const Service& service : definitions.services) {
    for (const std::string& name : service.queues) {
      if (auto claimed = unclaimed.extract(name)) assignments.push_back({claimed.mapped(), &service});
    }
  }

  std::map<std::string, std::string> service_group_of;
  for (const Group& group : definitions.groups) service_group_of[group.name] = group.service_group;
  std::map<std::string, std::deque<const Queue*>> spare;
  for (const Queue& queue : definitions.queues) {
    if (unclaimed.contains(queue.name)) spare[service_group_of[queue.group]].push_back(&queue);
  }
  for (const Service& service : definitions.services) {
    if (!service.queues.empty() || service.is_only_called()) continue;
    auto& queues = spare[service.service_group];
    for (int room = service.max_queues.value_or(most_queues); room > 0 && !queues.empty(); --room) {
      assignments.push_back({queues.front(), &service});
      queues.pop_front();
    }
  }
  return assignments;
}

LimitAction Group::limit_action() const {
  return on_rollback_limit.value_or(ordering == Ordering::key ? LimitAction::hold : LimitAction::stop);
}

std::optional<int> Service::most_transactions() const {
  constexpr int usual_for_each_process = 4;
  if (!command.empty()) return max_transactions.value_or(usual_for_each_process * processes.value_or(1));
  // A module's process runs one at a time.
  return processes ? std::min(*processes, max_transactions.value_or(*processes)) : max_transactions;
}

int Definitions::service_threads() const {
  std::set<std::string> by_key;
  for (const Group& group : groups) {
    if (group.ordering == Ordering::key && group.read_here(name)) by_key.insert(group.service_group);
  }
  int wanted = 4;
  for (const Service& service : services) {
    if (by_key.contains(service.service_group) && !service.runs_apart())
      wanted = std::max(wanted, service.max_transactions.value_or(0) + 1);
  }
  return threads.value_or(std::min(wanted, most_threads));
}

template <>
Rules defaults<Rules>(Form form) {
  return {.inhibit_command = form == Form::yaml, .keep_stopped = form == Form::yaml};
}

template <>
Queue defaults<Queue>(Form form) {
  return form == Form::yaml ? Queue{.capacity = std::nullopt, .resource_manager = "PG"} : Queue{};
}

template <>
Group defaults<Group>(Form form) {
  return {.kind = form == Form::yaml ? 1 : 0};
}

}  // namespace tpmon::definitions
