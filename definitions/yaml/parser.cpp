#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/forms.hpp"
#include "definitions/settings.hpp"
#include "definitions/yaml/walker.hpp"

namespace tpmon::definitions {
namespace {

class YamlParser : YamlWalker {
 public:
  explicit YamlParser(Diagnostics& diagnostics) : YamlWalker(diagnostics) {}

  Definitions read(const YAML::Node& root) {
    result_.rules = defaults<Rules>(Form::yaml);
    for (const Entry& entry : entries({"the file", 1, root})) {
      if (entry.key == "rules") {
        read_settings(entry, result_.rules);
      } else if (entry.key == "groups") {
        for (const Entry& group : entries(entry)) read_group(group);
      } else if (entry.key == "services") {
        for (const Entry& service : entries(entry)) read_callee(service);
      } else if (entry.key == "schedules") {
        for (const Entry& schedule : entries(entry)) read_schedule(schedule);
      } else if (entry.key == "resource_managers") {
        read_list(entry, result_.resource_managers);
      } else if (entry.key == "processes") {
        read_list(entry, result_.processes);
      } else if (entry.key == "environment") {
        for (const Entry& each : entries(entry)) result_.environment.push_back({each.key, scalar(each)});
      } else {
        read_setting(entry, result_,
                     {"rules", "groups", "services", "schedules", "resource_managers", "processes", "environment"});
      }
    }
    return std::move(result_);
  }

 private:
  template <class Entity>
  void assign(const Setting<Entity>& setting, const Entry& entry, Entity& entity) {
    const std::size_t errors = diagnostics_.errors();
    Values values;
    for (const Entry& item : setting.shape == Shape::list ? items(entry) : std::vector{entry}) {
      values.push_back(scalar(item));
    }
    try {
      if (diagnostics_.errors() == errors) setting.read(entity, values);
    } catch (const Error& error) {
      diagnostics_.error(entry.line, entry.key + ": " + error.what());
    }
  }

  template <class Entity>
  void read_setting(const Entry& entry, Entity& entity, Values other_keys = {}) {
    if (const auto* setting = find_setting<Entity>(Form::yaml, entry.key)) return assign(*setting, entry, entity);
    std::ranges::copy(setting_names<Entity>(Form::yaml), std::back_inserter(other_keys));
    refuse_key(entry, other_keys);
  }

  template <class Entity>
  void read_settings(const Entry& parent, Entity& entity) {
    for (const Entry& entry : entries(parent)) read_setting(entry, entity);
  }

  template <class Entity>
  void read_list(const Entry& parent, std::vector<Entity>& entities) {
    for (const Entry& item : items(parent)) {
      read_settings(item, entities.emplace_back(Entity{.line = item.line}));
      if (entities.back().name.empty()) diagnostics_.error(item.line, "each of " + parent.key + " needs a name");
    }
  }

  template <class Entity>
  void name(Entity& entity, const std::string& flag, const std::string& text, int line) {
    entity.line = line;
    try {
      find_setting<Entity>(Form::text, flag)->read(entity, {text});
    } catch (const Error& error) {
      diagnostics_.error(line, error.what());
    }
  }

  void read_group(const Entry& parent) {
    auto group = defaults<Group>(Form::yaml);
    name(group, "-d", parent.key, parent.line);
    // A queue's setting given on the group holds for each of its queues.
    auto pattern = defaults<Queue>(Form::yaml);
    pattern.group = group.name;
    Values other_keys = setting_names<Queue>(Form::yaml);
    other_keys.insert(other_keys.end(), {"queues", "partitions", "service", "services"});

    std::vector<Entry> queues;
    std::vector<Entry> services;
    for (const Entry& entry : entries(parent)) {
      if (entry.key == "queues" || entry.key == "partitions") {
        queues.push_back(entry);
      } else if (entry.key == "service" || entry.key == "services") {
        std::ranges::copy(items(entry), std::back_inserter(services));
      } else if (const auto* setting = find_setting<Queue>(Form::yaml, entry.key)) {
        assign(*setting, entry, pattern);
      } else {
        read_setting(entry, group, other_keys);
      }
    }
    if (queues.size() > 1) diagnostics_.error(queues[1].line, "give queues or partitions, not both");
    if (!queues.empty()) read_queues(queues[0], pattern);
    if (!services.empty() && group.service_group.empty()) group.service_group = group.name;
    for (const Entry& entry : services)
      read_service(entry, {.line = entry.line, .name = group.name, .service_group = group.service_group});
    result_.groups.push_back(group);
  }

  void read_queues(const Entry& parent, const Queue& pattern) {
    if (parent.key == "partitions") return read_partitions(parent, pattern);
    for (const Entry& item : items(parent)) {
      if (!item.value.IsMap()) {
        add_queue(pattern, scalar(item), item.line);
        continue;
      }
      for (const Entry& entry : entries(item)) read_settings(entry, add_queue(pattern, entry.key, entry.line));
    }
  }

  void read_partitions(const Entry& entry, const Queue& pattern) {
    try {
      const auto count = parse_integer(scalar(entry), 1, most_queues);
      check_queue_name(fmt::format("{}_{}", pattern.group, count));
      for (int i = 1; i <= count; ++i) add_queue(pattern, fmt::format("{}_{}", pattern.group, i), entry.line);
    } catch (const Error& error) {
      diagnostics_.error(entry.line, std::string("partitions: ") + error.what());
    }
  }

  Queue& add_queue(const Queue& pattern, const std::string& queue_name, int line) {
    if (result_.queues.size() == most_queues) {
      YAML::Mark mark;
      mark.line = line - 1;
      throw YAML::Exception(mark, fmt::format("there are more than {} queues", most_queues));
    }
    Queue& queue = result_.queues.emplace_back(pattern);
    name(queue, "-q", queue_name, line);
    return queue;
  }

  void read_schedule(const Entry& entry) {
    Schedule& schedule = result_.schedules.emplace_back();
    name(schedule, "-s", entry.key, entry.line);
    read_settings(entry, schedule);
  }

  void read_callee(const Entry& entry) {
    Service service;
    name(service, "-v", entry.key, entry.line);
    read_service(entry, service);
  }

  void read_service(const Entry& entry, Service service) {
    read_settings(entry, service);
    const std::array kinds{!service.sql.empty(), !service.entry.empty(), !service.command.empty()};
    if ((entry.value.IsMap() || entry.value.IsNull()) && std::ranges::count(kinds, true) != 1) {
      diagnostics_.error(entry.line,
                         "a service needs either 'sql: FUNCTION', 'module: FILE' with 'entry: NAME', or 'command: "
                         "[PROGRAM, ARGUMENT]'");
    }
    result_.services.push_back(service);
  }

  Definitions result_;
};

}  // namespace

Definitions read_yaml(const std::string& text, Diagnostics& diagnostics) {
  Definitions definitions;
  walk_yaml(text, diagnostics, [&](const YAML::Node& root) { definitions = YamlParser(diagnostics).read(root); });
  return definitions;
}

}  // namespace tpmon::definitions
