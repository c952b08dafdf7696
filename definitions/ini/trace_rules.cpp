#include "definitions/ini/trace_rules.hpp"

#include <fmt/format.h>
#include <algorithm>

#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon::definitions {
namespace {

using Rule = TraceRules::Rule;
using Value = const std::string&;

int place_among(Value text, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, upper_case(text));
  if (found == words.end())
    throw Error(Reason::usage, fmt::format("'{}' is not one of {}", text.substr(0, 60), fmt::join(words, ", ")));
  return static_cast<int>(found - words.begin());
}

bool is_on(Value text) {
  return place_among(text, {"ON", "OFF"}) == 0;
}

std::string pattern(Value text) {
  if (text.empty() || text.find('*') < text.size() - 1 || text.find_first_of("\"'") != std::string::npos)
    throw Error(Reason::usage, "it takes a name with no quotes, and with * only at its end");
  return text;
}

struct Key {
  std::string name;
  bool for_all;
  std::function<void(Rule&, Value)> read;
};

const std::vector<Key> keys{
    {"ActivityInterval", true,
     [](Rule& rule, Value text) {
       rule.settings.interval = std::chrono::seconds(parse_integer(text, 0, 99'999'999));
     }},
    {"ActivityCount", true,
     [](Rule& rule, Value text) { rule.settings.count = parse_integer(text, 0, 99'999'999); }},
    {"TraceLevel", true,
     [](Rule& rule, Value text) {
       rule.settings.level = static_cast<TraceLevel>(1 + place_among(text, {"LOW", "MEDIUM", "HIGH"}));
     }},
    {"TraceMessageData", true,
     [](Rule& rule, Value text) { rule.settings.data_bytes = parse_integer(text, 0, 104'857'600); }},
    {"StopOnGetTraceMsg", true, [](Rule& rule, Value text) { rule.settings.stop_on_get = is_on(text); }},
    // Later releases of MQ ship it in their file.
    {"SubscriptionDelivery", true,
     [](Rule& /*rule*/, Value text) {
       place_among(text, {"BATCHED", "IMMEDIATE"});
     }},
    {"Trace", false,
     [](Rule& rule, Value text) { rule.trace = text.empty() ? std::nullopt : std::optional(is_on(text)); }},
    {"ApplName", false, [](Rule& rule, Value text) { rule.name = pattern(text); }},
    {"ApplFunction", false, [](Rule& rule, Value text) { rule.function = pattern(text); }},
    {"ApplClass", false,
     [](Rule& rule, Value text) {
       rule.of_class = static_cast<ApplicationClass>(place_among(text, {"USER", "MCA", "INTERNAL", "ALL"}));
     }},
};

const Key& key_named(const std::string& name) {
  std::vector<std::string> known;
  for (const Key& key : keys) {
    if (equal_ignoring_case(key.name, name)) return key;
    known.push_back(key.name);
  }
  throw Error(Reason::usage, "there is no such key" + suggestion(name, known));
}

Rule read_stanza(const Stanza& stanza, const TraceSettings& inherited, bool for_all, Diagnostics& diagnostics) {
  Rule rule{.settings = inherited};
  for (const Stanza::Entry& entry : stanza.entries) {
    try {
      const Key& key = key_named(entry.key);
      if (for_all && !key.for_all) throw Error(Reason::usage, "it belongs under ApplicationTrace:");
      key.read(rule, entry.value);
    } catch (const Error& error) {
      diagnostics.error(entry.line, entry.key + ": " + error.what());
    }
  }
  return rule;
}

// Zero if it does not match. A whole name beats a prefix, and a longer prefix a shorter.
std::size_t closeness(std::string_view pattern, std::string_view name) {
  if (!pattern.ends_with('*')) return pattern == name ? SIZE_MAX : 0;
  return name.starts_with(pattern.substr(0, pattern.size() - 1)) ? pattern.size() : 0;
}

}  // namespace

TraceRules read_trace_rules(std::string_view text, Diagnostics& diagnostics) {
  const std::vector<std::string> names{"AllActivityTrace", "ApplicationTrace"};
  const std::vector<Stanza> stanzas = parse_stanzas(text, diagnostics);
  TraceRules rules;
  bool seen = false;
  for (const Stanza& stanza : stanzas) {
    if (equal_ignoring_case(stanza.name, names[0])) {
      if (std::exchange(seen, true))
        diagnostics.warning(stanza.line, "this AllActivityTrace replaces the one before it");
      rules.all = read_stanza(stanza, {}, true, diagnostics).settings;
    } else if (stanza.name.empty()) {
      diagnostics.error(stanza.line, "AllActivityTrace: or ApplicationTrace: must come first");
    } else if (!equal_ignoring_case(stanza.name, names[1])) {
      diagnostics.error(stanza.line, "there is no stanza " + stanza.name + suggestion(stanza.name, names));
    }
  }
  for (const Stanza& stanza : stanzas) {
    if (equal_ignoring_case(stanza.name, names[1]))
      rules.applications.push_back(read_stanza(stanza, rules.all, false, diagnostics));
  }
  return rules;
}

TraceRules load_trace_rules(const std::filesystem::path& file, Diagnostics& diagnostics) {
  try {
    if (is_present(file)) return read_trace_rules(read_text_file(file), diagnostics);
  } catch (const Error& error) {
    diagnostics.error(0, error.what());
  }
  return {};
}

std::optional<TraceSettings> trace_settings(const TraceRules& rules, const TraceSwitches& switches,
                                            const Traceable& who) {
  const std::string_view name = std::string_view(who.name).substr(who.name.find_last_of("/\\") + 1);
  const Rule* chosen = nullptr;
  std::tuple<std::size_t, std::size_t, bool> best;
  for (const Rule& rule : rules.applications) {
    const bool own_class = rule.of_class == who.of_class;
    const std::tuple rank{closeness(rule.name, name), closeness(rule.function, who.function), own_class};
    const bool matches =
        std::get<0>(rank) > 0 && std::get<1>(rank) > 0 && (own_class || rule.of_class == ApplicationClass::all);
    if (matches && rank >= best) std::tie(chosen, best) = std::pair(&rule, rank);
  }
  const bool usual = switches.connections_choose ? who.asks.value_or(switches.on) : switches.on;
  if (chosen == nullptr) return usual ? std::optional(rules.all) : std::nullopt;
  return chosen->trace.value_or(usual) ? std::optional(chosen->settings) : std::nullopt;
}

}  // namespace tpmon::definitions
