#pragma once

// Every setting once, with its name in both forms. The readers and printers are driven by these tables, which
// is why the two forms can say the same things.

#include <functional>
#include <string>
#include <vector>

#include "definitions/model.hpp"

namespace tpmon::definitions {

using Values = std::vector<std::string>;

enum class Shape { single, flag, list };

template <class Entity>
struct Setting {
  std::string text;  // A `set` operand or a command's flag; empty when the text form says it another way.
  std::string yaml;  // Empty when YAML says it by position.
  Shape shape = Shape::single;
  std::function<void(Entity&, const Values&)> read;  // Throws Error.
  std::function<Values(const Entity&, Form)> write;

  [[nodiscard]] const std::string& name(Form form) const { return form == Form::text ? text : yaml; }
};

template <class Entity>
using Settings = std::vector<Setting<Entity>>;

// Defined for Definitions, Rules, Queue, Group, Service, Schedule, ResourceManager and Process.
template <class Entity>
const Settings<Entity>& settings();

template <class Entity>
const Setting<Entity>* find_setting(Form form, const std::string& name) {
  for (const auto& setting : settings<Entity>()) {
    if (!name.empty() && setting.name(form) == name) return &setting;
  }
  return nullptr;
}

template <class Entity>
std::vector<std::string> setting_names(Form form) {
  std::vector<std::string> names;
  for (const auto& setting : settings<Entity>()) {
    if (!setting.name(form).empty()) names.push_back(setting.name(form));
  }
  return names;
}

struct Stated {
  std::string name;
  Shape shape;
  Values values;
};

// The settings in which an entity departs from the form's defaults.
template <class Entity>
std::vector<Stated> stated(const Entity& entity, Form form) {
  const auto standard = defaults<Entity>(form);
  std::vector<Stated> result;
  for (const auto& setting : settings<Entity>()) {
    Values values = setting.write(entity, form);
    if (!setting.name(form).empty() && values != setting.write(standard, form)) {
      result.push_back({setting.name(form), setting.shape, std::move(values)});
    }
  }
  return result;
}

// Throws Error unless the text is a valid name for a queue.
void check_queue_name(const std::string& name);

}  // namespace tpmon::definitions
