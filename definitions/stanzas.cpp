#include "definitions/stanzas.hpp"

#include <fmt/core.h>

#include "definitions/error.hpp"
#include "definitions/load.hpp"
#include "definitions/settings.hpp"
#include "definitions/values.hpp"

namespace tpmon::definitions {

std::vector<Stanza> parse_stanzas(std::string_view text, Diagnostics& diagnostics) {
  std::vector<Stanza> stanzas;
  for (int number = 1; !text.empty() && !diagnostics.full(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (line.starts_with(';') || line.starts_with('#')) continue;
    line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (line.empty()) continue;
    if (line.starts_with('[') && line.ends_with(']')) {
      stanzas.push_back({number, std::string(trim(line.substr(1, line.size() - 2)))});
      continue;
    }
    const std::size_t mark = line.find_first_of(":=");
    const std::string name(trim(line.substr(0, mark)));
    const std::string rest(mark == std::string_view::npos ? "" : trim(line.substr(mark + 1)));
    if (mark == std::string_view::npos || !is_object_name(name, 100) ||
        (line[mark] == ':' && rest.find_first_not_of("0123456789") != std::string::npos)) {
      // The digits are the callouts of IBM's manual, which are often copied with its example.
      diagnostics.error(
          number, fmt::format("'{}' is neither a stanza's name and a colon, nor KEY=VALUE", line.substr(0, 60)));
    } else if (line[mark] == ':') {
      stanzas.push_back({number, name});
    } else {
      if (stanzas.empty()) stanzas.push_back({number, ""});
      stanzas.back().entries.push_back({number, name, rest});
    }
  }
  return stanzas;
}

void read_qm_ini(std::string_view text, Definitions& definitions, Diagnostics& diagnostics) {
  const std::string known = "ClusterQueueAccessControl";
  for (const Stanza& stanza : parse_stanzas(text, diagnostics)) {
    const bool security = equal_ignoring_case(stanza.name, "Security");
    if (!security && !stanza.name.empty())
      diagnostics.warning(stanza.line, "stanza " + stanza.name + " has no effect here");
    for (const Stanza::Entry& entry : stanza.entries) {
      if (!equal_ignoring_case(entry.key, known)) {
        // A misspelling would leave the authorities that were meant unused.
        const std::string meant = suggestion(entry.key, {known});
        if (!meant.empty()) diagnostics.error(entry.line, "there is no key " + entry.key + meant);
        if (meant.empty() && security) diagnostics.warning(entry.line, entry.key + " has no effect here");
        continue;
      }
      const auto before = definitions.cluster_access;
      try {
        if (!security) throw Error(Reason::usage, "it belongs under Security:");
        find_setting<Definitions>(Form::yaml, "cluster_queue_access_control")->read(definitions, {entry.value});
        if (before && before != definitions.cluster_access)
          throw Error(Reason::usage, "an earlier line or the definitions say otherwise");
      } catch (const Error& error) {
        diagnostics.error(entry.line, known + ": " + error.what());
      }
    }
  }
}

Diagnostics add_qm_ini(Definitions& definitions) {
  const std::filesystem::path file = definitions.resolve("qm.ini");
  Diagnostics diagnostics(file);
  if (std::filesystem::exists(file)) read_qm_ini(read_text_file(file), definitions, diagnostics);
  return diagnostics;
}

}  // namespace tpmon::definitions
