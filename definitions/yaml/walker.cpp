#include "definitions/yaml/walker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/files.hpp"
#include "base/lines.hpp"
#include "base/text.hpp"
#include "definitions/tp1ee/lexer.hpp"
#include "definitions/yaml/document.hpp"

namespace tpmon::definitions {
namespace {

int line_of(const YAML::Node& node) {
  return node.Mark().line + 1;
}

std::string with_plain_lines(const std::string& text) {
  std::istringstream input(text);
  LineReader reader(input);
  std::string plain;
  while (const auto line = reader.next()) plain += *line + (input.eof() ? "" : "\n");
  return plain;
}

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

// Aliases let a small file stand for a huge one, so what is visited is counted.
void YamlWalker::visit(const YAML::Node& node) {
  constexpr std::size_t most_nodes = 1'000'000;
  if (++nodes_ > most_nodes) throw YAML::Exception(node.Mark(), "aliases expand to more than 1,000,000 values");
  bytes_ += node.Scalar().size();
  if (bytes_ > longest_file_bytes) throw YAML::Exception(node.Mark(), "aliases expand to more than 16 MiB");
}

std::vector<YamlWalker::Entry> YamlWalker::entries(const Entry& parent) {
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

std::vector<YamlWalker::Entry> YamlWalker::items(const Entry& parent) {
  if (parent.value.IsNull()) return {};
  if (!parent.value.IsSequence()) return {parent};
  std::vector<Entry> found;
  for (const auto& item : parent.value) {
    visit(item);
    found.push_back({parent.key, line_of(item), item});
  }
  return found;
}

std::string YamlWalker::scalar(const Entry& entry) {
  if (!entry.value.IsScalar()) diagnostics_.error(entry.line, entry.key + " must be one value");
  return entry.value.Scalar();
}

void YamlWalker::refuse_key(const Entry& entry, const std::vector<std::string>& known) {
  if (diagnostics_.full()) return;
  const std::string near = suggestion(entry.key, known);
  diagnostics_.error(entry.line,
                     fmt::format("unknown key {}{}", entry.key,
                                 near.empty() ? fmt::format("; known here: {}", fmt::join(known, ", ")) : near));
}

void walk_yaml(const std::string& text, Diagnostics& diagnostics,
               const std::function<void(const YAML::Node&)>& read) {
  const std::string plain = with_plain_lines(text);
  try {
    read(load_yaml_document(plain));
  } catch (const YAML::Exception& error) {
    diagnostics.error(error.mark.line + 1, error.msg);
  }
  if (diagnostics.errors() == 0) return;
  name_lookalikes(plain, diagnostics);
  if (const auto tab = plain.find("\n\t"); tab != std::string::npos) {
    diagnostics.error(static_cast<int>(std::ranges::count(plain.substr(0, tab), '\n')) + 2,
                      "this line is indented with a tab; YAML takes only spaces");
  }
}

}  // namespace tpmon::definitions
