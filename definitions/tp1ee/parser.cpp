#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "definitions/forms.hpp"
#include "definitions/settings.hpp"
#include "definitions/tp1ee/lexer.hpp"

namespace tpmon::definitions {
namespace {

[[noreturn]] void wrong(const std::string& message) {
  throw Error(Reason::definitions, message);
}

// TP1/EE's online-batch and switch settings start with "dbq" but belong to other functions.
bool claims_to_be_ours(const std::string& name) {
  if (name == "dbq_use" || name.starts_with("dbq_obs_") || name.starts_with("dbqobs")) return false;
  return name.starts_with("dbq") || name.starts_with("tpmon_");
}

class TextParser {
 public:
  explicit TextParser(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  Definitions read(std::string_view text) {
    for (const Statement& statement : split_statements(text, diagnostics_)) {
      if (diagnostics_.full()) break;
      line_ = statement.line;
      try {
        read_statement(trim(statement.text));
      } catch (const Error& error) {
        diagnostics_.error(line_, error.what());
      }
    }
    tie_service_groups();
    attach_entries();
    return std::move(result_);
  }

 private:
  void read_statement(std::string_view text) {
    std::vector<std::string> words = split_words(text, "--command");
    const std::string command = lower_case(words.front());
    words.erase(words.begin());
    if (command == "set") return read_operand(text.substr(command.size()));
    if (command == "putenv" || command == "dcputenv") return read_variable(command, words);
    if (command == "dbqdef") return read_command(command, words, {"-q", "-d", "-n"}, result_.queues);
    if (command == "dbqgrpdef") return read_command(command, words, {"-d"}, result_.groups);
    if (command == "dbqsrvdef") return read_command(command, words, {"-v"}, result_.services);
    if (command == "dbqprcdef") return read_command(command, words, {"-f", "-h"}, result_.processes);
    if (command == "dbqschdef") return read_command(command, words, {"-s"}, result_.schedules);
    if (command == "dbqsvgdef") return read_command(command, words, {"-p", "-d"}, ties_, true);
    if (command == "trnstring") return read_resource_manager(words);
    pass_over(command);
  }

  void pass_over(const std::string& command) {
    if (printable(command) != command) wrong("the line starts with a control character: " + printable(command));
    if (command.starts_with('-'))
      wrong("a line starts with " + command + "; end the line above with \\ to continue it");
    if (command.find('=') != std::string::npos) wrong("write 'set' before " + command);
    if (command.ends_with(':')) wrong("this looks like YAML; a YAML file's name must end in .yaml or .yml");
    const std::string near = suggestion(command, {"set", "dbqdef", "dbqgrpdef", "dbqsrvdef", "dbqsvgdef",
                                                  "dbqprcdef", "dbqschdef", "trnstring", "putenv"});
    // One of ours with two letters swapped is a slip, not another part of TP1/EE.
    const bool scrambled = near.ends_with("def?") && command.size() >= 3 && !command.starts_with("dbq") &&
                           std::ranges::is_permutation(command.substr(0, 3), std::string_view("dbq"));
    if (claims_to_be_ours(command) || scrambled) wrong("unknown definition command " + command + near);
    diagnostics_.warning(line_, command + " is not a DB queue definition and has no effect" + near);
  }

  void read_operand(std::string_view text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) wrong("write 'set name=value'");
    const std::string name = lower_case(trim(text.substr(0, equals)));
    const Values values = split_items(text.substr(equals + 1));
    const auto* general = find_setting<Definitions>(Form::text, name);
    const auto* rule = find_setting<Rules>(Form::text, name);
    if (general == nullptr && rule == nullptr && name != "dbq_service") return pass_over_operand(name);

    if (const auto [first, fresh] = set_at_.emplace(name, line_); !fresh) {
      wrong(fmt::format("{} is already set on line {}", name, first->second));
    }
    try {
      if (general != nullptr) return general->read(result_, values);
      if (rule != nullptr) return rule->read(result_.rules, values);
      read_entries(values);
    } catch (const Error& error) {
      wrong(name + ": " + error.what());
    }
  }

  void pass_over_operand(const std::string& name) {
    auto known = setting_names<Definitions>(Form::text);
    std::ranges::copy(setting_names<Rules>(Form::text), std::back_inserter(known));
    known.emplace_back("dbq_service");
    if (claims_to_be_ours(name)) wrong("unknown operand " + name + suggestion(name, known));
    diagnostics_.warning(line_, name + " is not a DB queue operand and has no effect" + suggestion(name, known));
  }

  void read_entries(const Values& values) {
    for (const std::string& item : values) {
      if (printable(item) != item) wrong("the value holds a line break or a control character");
      const std::size_t equals = item.find('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == item.size() || item.ends_with("=sql:")) {
        wrong("'" + item + R"(' is not "service=entry" or "service=sql:function")");
      }
      if (!entries_.emplace(item.substr(0, equals), item.substr(equals + 1)).second) {
        wrong(item.substr(0, equals) + " is listed twice");
      }
    }
  }

  void read_variable(const std::string& command, const std::vector<std::string>& words) {
    if (words.empty()) wrong("write '" + command + " NAME value'");
    const std::string value = fmt::format("{}", fmt::join(words.begin() + 1, words.end(), " "));
    Variable variable{words[0], command == "dcputenv" ? expand(value) : value};
    variable_bytes_ += variable.value.size();
    if (variable_bytes_ > longest_file_bytes) wrong("the variables expand to more than 16 MiB");
    variables_[variable.name] = variable.value;
    result_.environment.push_back(std::move(variable));
  }

  [[nodiscard]] std::string expand(std::string_view text) const {
    constexpr std::size_t longest_value = 65'536;
    std::string result;
    for (auto dollar = text.find('$'); dollar != std::string_view::npos; dollar = text.find('$')) {
      result += text.substr(0, dollar);
      const bool braced = text.substr(dollar).starts_with("${");
      text.remove_prefix(dollar + (braced ? 2 : 1));
      const std::string name(text.begin(), std::ranges::find_if_not(text, [](unsigned char c) {
                               return std::isalnum(c) != 0 || c == '_';
                             }));
      text.remove_prefix(name.size());
      if (braced && !text.starts_with('}')) wrong("${" + name + " is not closed");
      text.remove_prefix(braced ? 1 : 0);
      result += name.empty() ? "$" : value_of(name);
      if (result.size() > longest_value) wrong("the value expands to more than 64 KiB");
    }
    return result += text;
  }

  [[nodiscard]] std::string value_of(const std::string& name) const {
    if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
    if (const char* inherited = std::getenv(name.c_str())) return inherited;
    diagnostics_.warning(line_, "$" + name + " is not set, and expands to nothing");
    return {};
  }

  // trnstring has many options for XA, which tpmon does not use.
  void read_resource_manager(const std::vector<std::string>& words) {
    std::vector<std::string> ours;
    bool keeping = true;
    for (const std::string& word : words) {
      if (word.starts_with('-')) {
        keeping = find_setting<ResourceManager>(Form::text, word.substr(0, 2)) != nullptr;
        if (!keeping) diagnostics_.warning(line_, "trnstring " + word + " has no effect");
      }
      if (keeping) ours.push_back(word);
    }
    read_command("trnstring", ours, {"-n"}, result_.resource_managers);
  }

  template <class Entity>
  void read_command(const std::string& command, const std::vector<std::string>& words, const Values& required,
                    std::vector<Entity>& entities, bool only_required = false) {
    std::vector<Option> options;
    for (const std::string& flag : only_required ? required : setting_names<Entity>(Form::text)) {
      options.push_back({flag, find_setting<Entity>(Form::text, flag)->shape == Shape::flag ? "" : "VALUE", ""});
    }
    try {
      const Arguments arguments(options, words);
      if (!arguments.operands().empty()) wrong("'" + arguments.operands()[0] + "' follows no option");
      Entity entity{.line = line_};
      for (const std::string& flag : required) {
        if (!arguments.has(flag)) diagnostics_.error(line_, fmt::format("{} needs {}", command, flag));
      }
      for (const Option& option : options) {
        if (const auto value = arguments.text(option.flag)) read_option(command, option.flag, *value, entity);
      }
      entities.push_back(std::move(entity));
    } catch (const Error& error) {
      wrong(command + ": " + error.what());
    }
  }

  template <class Entity>
  void read_option(const std::string& command, const std::string& flag, const std::string& value, Entity& entity) {
    const auto& setting = *find_setting<Entity>(Form::text, flag);
    try {
      setting.read(entity, setting.shape == Shape::list ? split_items(value)
                                                        : Values{setting.shape == Shape::flag ? "Y" : value});
    } catch (const Error& error) {
      diagnostics_.error(line_, fmt::format("{} {}: {}", command, flag, error.what()));
    }
  }

  void tie_service_groups() {
    std::map<std::string, Group*> groups;
    for (Group& group : result_.groups) groups.emplace(group.name, &group);
    for (const Group& tie : ties_) {
      const auto found = groups.find(tie.name);
      if (found == groups.end()) {
        diagnostics_.error(tie.line, "dbqsvgdef: no dbqgrpdef defines group " + tie.name);
      } else if (std::string& tied = found->second->service_group; tied.empty() || tied == tie.service_group) {
        tied = tie.service_group;
      } else {
        diagnostics_.error(tie.line, fmt::format("dbqsvgdef: group {} is already tied to {}", tie.name, tied));
      }
    }
  }

  void attach_entries() {
    std::set<std::string> unused;
    for (const auto& entry : entries_) unused.insert(entry.first);
    const std::vector<std::string> known(unused.begin(), unused.end());
    for (Service& service : result_.services) {
      if (service.name.empty() || !service.command.empty() || diagnostics_.full()) continue;
      unused.erase(service.name);
      const auto found = entries_.find(service.name);
      if (found == entries_.end()) {
        diagnostics_.error(service.line, fmt::format("service {} is not in 'set dbq_service'{}", service.name,
                                                     suggestion(service.name, known)));
      } else if (found->second.starts_with("sql:")) {
        service.sql = found->second.substr(4);
      } else {
        service.entry = found->second;
      }
    }
    for (const std::string& name : unused) {
      diagnostics_.warning(set_at_["dbq_service"], "no dbqsrvdef uses service " + name);
    }
  }

  Diagnostics& diagnostics_;
  Definitions result_;
  int line_ = 0;
  std::map<std::string, int> set_at_;
  std::map<std::string, std::string> entries_;
  std::map<std::string, std::string> variables_;
  std::size_t variable_bytes_ = 0;
  std::vector<Group> ties_;
};

}  // namespace

Definitions read_text(std::string_view text, Diagnostics& diagnostics) {
  return TextParser(diagnostics).read(text);
}

}  // namespace tpmon::definitions
