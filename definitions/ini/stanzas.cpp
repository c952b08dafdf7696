#include "definitions/ini/stanzas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/lines.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon::definitions {

std::vector<Stanza> parse_stanzas(std::string_view text, Diagnostics& diagnostics) {
  constexpr int most_lines = 100'000;
  int lines = 0;
  std::vector<Stanza> stanzas;
  std::istringstream input{std::string(text)};
  LineReader reader(input);
  for (std::optional<std::string> whole; !diagnostics.full() && (whole = reader.next());) {
    const int number = reader.number();
    std::string_view line = trim(*whole);
    if (line.starts_with('#')) continue;
    line = trim(line.substr(0, std::min({line.find(" #"), line.find("\t#"), line.find(';')})));
    if (line.empty()) continue;
    if (++lines > most_lines) {
      diagnostics.error(number, fmt::format("there are more than {} stanzas and keys", most_lines));
      return {};
    }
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

}  // namespace tpmon::definitions
