#pragma once

// mqat.ini, and the rule for whose activity is traced.

#include <chrono>
#include <filesystem>
#include <optional>

#include "definitions/ini/stanzas.hpp"

namespace tpmon::definitions {

enum class TraceLevel { low = 1, medium, high };
enum class ApplicationClass { user, mca, internal, all };

struct TraceSettings {
  std::chrono::seconds interval{1};  // Zero turns off this and the count.
  std::int64_t count = 100;
  TraceLevel level = TraceLevel::medium;
  std::size_t data_bytes = 0;
  bool stop_on_get = true;
};

struct TraceRules {
  struct Rule {
    std::string name = "*";
    std::string function = "*";
    ApplicationClass of_class = ApplicationClass::user;
    std::optional<bool> trace;
    TraceSettings settings;
  };
  TraceSettings all;
  std::vector<Rule> applications;
};

// The queue manager's ACTVTRC and ACTVCONO.
struct TraceSwitches {
  bool on = false;
  bool connections_choose = false;
};

// What the rules look at in a connection.
struct Traceable {
  std::string name;
  std::string function;
  ApplicationClass of_class = ApplicationClass::user;
  std::optional<bool> asks;
};

constexpr const char* mqat_ini = "mqat.ini";

TraceRules read_trace_rules(std::string_view text, Diagnostics& diagnostics);
// The defaults if there is no such file.
TraceRules load_trace_rules(const std::filesystem::path& file, Diagnostics& diagnostics);

// Nothing if it is not traced.
std::optional<TraceSettings> trace_settings(const TraceRules& rules, const TraceSwitches& switches,
                                            const Traceable& who);

}  // namespace tpmon::definitions
