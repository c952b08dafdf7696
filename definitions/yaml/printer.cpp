#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <utility>

#include "definitions/forms.hpp"
#include "definitions/settings.hpp"

namespace tpmon::definitions {
namespace {

template <class Entity>
void emit_settings(YAML::Emitter& out, const Entity& entity) {
  for (const Stated& each : stated(entity, Form::yaml)) {
    out << YAML::Key << each.name << YAML::Value;
    if (each.shape == Shape::list) {
      out << YAML::Flow << each.values;
    } else {
      out << each.values.front();
    }
  }
}

template <class Entity>
void emit_map(YAML::Emitter& out, const Entity& entity, YAML::EMITTER_MANIP style = YAML::Flow) {
  out << style << YAML::BeginMap;
  emit_settings(out, entity);
  out << YAML::EndMap;
}

template <class Entity>
void emit_list(YAML::Emitter& out, const char* key, const std::vector<Entity>& entities) {
  if (entities.empty()) return;
  out << YAML::Key << key << YAML::Value << YAML::BeginSeq;
  for (const Entity& entity : entities) emit_map(out, entity);
  out << YAML::EndSeq;
}

void emit_group(YAML::Emitter& out, const Definitions& definitions, Group group) {
  std::vector<Service> services;
  std::ranges::copy_if(definitions.services, std::back_inserter(services), [&](const Service& service) {
    return !service.is_only_called() && service.service_group == group.service_group;
  });
  // Names that the reader would supply are left out.
  if (!services.empty() && group.service_group == group.name) group.service_group.clear();
  for (Service& service : services) {
    if (service.name == group.name) service.name.clear();
  }

  out << YAML::Key << group.name << YAML::Value << YAML::BeginMap;
  emit_settings(out, group);
  out << YAML::Key << "queues" << YAML::Value << YAML::BeginMap;
  for (const Queue& queue : definitions.queues) {
    if (queue.group == group.name) emit_map(out << YAML::Key << queue.name << YAML::Value, queue);
  }
  out << YAML::EndMap;
  if (services.size() == 1) {
    emit_map(out << YAML::Key << "service" << YAML::Value, services.front());
  } else {
    emit_list(out, "services", services);
  }
  out << YAML::EndMap;
}

void emit_callees(YAML::Emitter& out, const Definitions& definitions) {
  if (std::ranges::none_of(definitions.services, &Service::is_only_called)) return;
  out << YAML::Key << "services" << YAML::Value << YAML::BeginMap;
  for (Service service : definitions.services) {
    if (!service.is_only_called()) continue;
    out << YAML::Key << std::exchange(service.name, "") << YAML::Value;
    emit_map(out, service);
  }
  out << YAML::EndMap;
}

void emit_schedules(YAML::Emitter& out, const std::vector<Schedule>& schedules) {
  if (schedules.empty()) return;
  out << YAML::Key << "schedules" << YAML::Value << YAML::BeginMap;
  for (const Schedule& schedule : schedules) emit_map(out << YAML::Key << schedule.name << YAML::Value, schedule);
  out << YAML::EndMap;
}

}  // namespace

std::string print_yaml(const Definitions& definitions) {
  YAML::Emitter out;
  out << YAML::BeginMap;
  emit_settings(out, definitions);
  if (!stated(definitions.rules, Form::yaml).empty()) {
    emit_map(out << YAML::Key << "rules" << YAML::Value, definitions.rules, YAML::Block);
  }
  std::map<std::string, std::string> environment;
  for (const Variable& variable : definitions.environment) environment[variable.name] = variable.value;
  if (!environment.empty()) out << YAML::Key << "environment" << YAML::Value << environment;
  emit_list(out, "resource_managers", definitions.resource_managers);
  emit_list(out, "processes", definitions.processes);
  emit_callees(out, definitions);
  out << YAML::Key << "groups" << YAML::Value << YAML::BeginMap;
  for (const Group& group : definitions.groups) emit_group(out, definitions, group);
  out << YAML::EndMap;
  emit_schedules(out, definitions.schedules);
  out << YAML::EndMap;
  return std::string(out.c_str()) + "\n";
}

}  // namespace tpmon::definitions
