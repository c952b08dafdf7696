#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "definitions/forms.hpp"
#include "definitions/settings.hpp"
#include "definitions/tp1ee/lexer.hpp"

namespace tpmon::definitions {
namespace {

std::string quoted_list(Values values) {
  std::ranges::transform(values, values.begin(), quote);
  return fmt::format("{}", fmt::join(values, ","));
}

template <class Entity>
std::string operands(const Entity& entity) {
  std::string lines;
  for (const Stated& each : stated(entity, Form::text)) {
    lines += fmt::format("set {}={}\n", each.name, quoted_list(each.values));
  }
  return lines;
}

template <class Entity>
std::string command(const char* name, const Entity& entity) {
  std::string line = name;
  for (const Stated& each : stated(entity, Form::text)) {
    line += " " + each.name + (each.shape == Shape::flag ? "" : " " + quoted_list(each.values));
  }
  return line + "\n";
}

std::string service_entries(const Definitions& definitions) {
  std::set<std::string> entries;
  for (const Service& service : definitions.services) {
    if (service.command.empty())
      entries.insert(service.name + "=" + (service.sql.empty() ? service.entry : "sql:" + service.sql));
  }
  return entries.empty() ? "" : "set dbq_service=" + quoted_list({entries.begin(), entries.end()}) + "\n";
}

}  // namespace

std::string print_text(const Definitions& definitions) {
  std::string text = operands(definitions) + operands(definitions.rules) + service_entries(definitions);
  for (const Variable& variable : definitions.environment) {
    if ((variable.name + variable.value).find_first_of("\r\n") != std::string::npos)
      throw Error(Reason::definitions,
                  "variable " + printable(variable.name) + " holds a line break, which TP1/EE text cannot");
    text += fmt::format("putenv {} {}\n", quote(variable.name), quote(variable.value));
  }
  for (const auto& manager : definitions.resource_managers) text += command("trnstring", manager);
  for (const Process& process : definitions.processes) text += command("dbqprcdef", process);
  for (const Service& service : definitions.services) {
    if (service.is_only_called()) text += command("dbqsrvdef", service);
  }
  for (const Group& group : definitions.groups) {
    text += "\n" + command("dbqgrpdef", group);
    for (const Queue& queue : definitions.queues) {
      if (queue.group == group.name) text += command("dbqdef", queue);
    }
    for (const Service& service : definitions.services) {
      if (!service.is_only_called() && service.service_group == group.service_group)
        text += command("dbqsrvdef", service);
    }
  }
  for (const Schedule& schedule : definitions.schedules) text += command("dbqschdef", schedule);
  return text;
}

}  // namespace tpmon::definitions
