#include "definitions/ini/qm_ini.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "definitions/ini/stanzas.hpp"
#include "definitions/settings.hpp"

namespace tpmon::definitions {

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
  if (is_present(file)) read_qm_ini(read_text_file(file), definitions, diagnostics);
  return diagnostics;
}

}  // namespace tpmon::definitions
