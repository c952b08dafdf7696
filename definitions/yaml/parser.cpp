#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/forms.hpp"
#include "definitions/settings.hpp"
#include "definitions/tp1ee/lexer.hpp"
#include "definitions/yaml/document.hpp"

namespace tpmon::definitions {
namespace {

int line_of(const YAML::Node& node) {
  return node.Mark().line + 1;
}

struct Entry {
  std::string key;
  int line;
  YAML::Node value;
};

class YamlParser {
 public:
  explicit YamlParser(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  Definitions read(const YAML::Node& root) {
    result_.rules = defaults<Rules>(Form::yaml);
    for (const Entry& entry : entries({"the file", 1, root})) {
      if (entry.key == "rules") {
        read_settings(entry, result_.rules);
      } else if (entry.key == "groups") {
        for (const Entry& group : entries(entry)) read_group(group);
      } else if (entry.key == "services") {
        for (const Entry& service : entries(entry)) read_callee(service);
      } else if (entry.key == "resource_managers") {
        read_list(entry, result_.resource_managers);
      } else if (entry.key == "processes") {
        read_list(entry, result_.processes);
      } else if (entry.key == "environment") {
        for (const Entry& each : entries(entry)) result_.environment.push_back({each.key, scalar(each)});
      } else {
        read_setting(entry, result_,
                     {"rules", "groups", "services", "resource_managers", "processes", "environment"});
      }
    }
    return std::move(result_);
  }

 private:
  // Aliases let a small file stand for a huge one, so what is visited is counted.
  void visit(const YAML::Node& node) {
    constexpr std::size_t most_nodes = 1'000'000;
    if (++nodes_ > most_nodes) throw YAML::Exception(node.Mark(), "aliases expand to more than 1,000,000 values");
    bytes_ += node.Scalar().size();
    if (bytes_ > longest_file_bytes) throw YAML::Exception(node.Mark(), "aliases expand to more than 16 MiB");
  }

  std::vector<Entry> entries(const Entry& parent) {
    std::vector<Entry> found;
    if (parent.value.IsNull()) return found;
    if (!parent.value.IsMap()) {
      diagnostics_.error(parent.line, parent.key + " must hold 'key: value' pairs");
      return found;
    }
    std::set<std::string> seen;
    for (const auto& pair : parent.value) {
      visit(pair.first);
      bytes_ += pair.second.Scalar().size();
      const Entry entry{pair.first.Scalar(), line_of(pair.first), pair.second};
      if (seen.insert(entry.key).second) {
        found.push_back(entry);
      } else {
        diagnostics_.error(entry.line, fmt::format("{} is given twice in {}", entry.key, parent.key));
      }
    }
    return found;
  }

  // One item may stand without its list.
  std::vector<Entry> items(const Entry& parent) {
    if (parent.value.IsNull()) return {};
    if (!parent.value.IsSequence()) return {parent};
    std::vector<Entry> found;
    for (const auto& item : parent.value) {
      visit(item);
      found.push_back({parent.key, line_of(item), item});
    }
    return found;
  }

  std::string scalar(const Entry& entry) {
    if (!entry.value.IsScalar()) diagnostics_.error(entry.line, entry.key + " must be one value");
    return entry.value.Scalar();
  }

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
    if (diagnostics_.full()) return;
    std::ranges::copy(setting_names<Entity>(Form::yaml), std::back_inserter(other_keys));
    const std::string near = suggestion(entry.key, other_keys);
    diagnostics_.error(
        entry.line,
        fmt::format("unknown key {}{}", entry.key,
                    near.empty() ? fmt::format("; known here: {}", fmt::join(other_keys, ", ")) : near));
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

  Diagnostics& diagnostics_;
  Definitions result_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

// YAML takes a look-alike character as part of a word, so the parser's own complaint would not name it.
void name_lookalikes(std::string_view text, Diagnostics& diagnostics) {
  int line = 1;
  bool in_comment = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n') ++line;
    in_comment = text[i] == '#' || (in_comment && text[i] != '\n');
    const bool starts_character = static_cast<unsigned char>(text[i]) >= 0xc2;
    if (in_comment || !starts_character) continue;
    if (const auto name = name_lookalike(text.substr(i)); !name.empty()) {
      diagnostics.error(line, "this line holds " + name);
      in_comment = true;
    }
  }
}

}  // namespace

Definitions read_yaml(const std::string& text, Diagnostics& diagnostics) {
  Definitions definitions;
  try {
    definitions = YamlParser(diagnostics).read(load_yaml_document(text));
  } catch (const YAML::Exception& error) {
    diagnostics.error(error.mark.line + 1, error.msg);
  }
  if (diagnostics.errors() > 0) {
    name_lookalikes(text, diagnostics);
    if (const auto tab = text.find("\n\t"); tab != std::string::npos) {
      diagnostics.error(static_cast<int>(std::ranges::count(text.substr(0, tab), '\n')) + 2,
                        "this line is indented with a tab; YAML takes only spaces");
    }
  }
  return definitions;
}

}  // namespace tpmon::definitions
