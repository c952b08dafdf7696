#include "definitions/load.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "definitions/forms.hpp"

namespace tpmon::definitions {

Definitions parse(const std::string& text, Form form, Diagnostics& diagnostics) {
  Definitions definitions = form == Form::yaml ? read_yaml(text, diagnostics) : read_text(text, diagnostics);
  validate(definitions, form, diagnostics);
  return definitions;
}

Definitions load(const std::filesystem::path& file, Diagnostics& diagnostics) {
  const std::string extension = file.extension();
  const bool yaml = equal_ignoring_case(extension, ".yaml") || equal_ignoring_case(extension, ".yml");
  Definitions definitions = parse(read_text_file(file), yaml ? Form::yaml : Form::text, diagnostics);
  definitions.file = std::filesystem::canonical(std::filesystem::absolute(file).parent_path()) / file.filename();
  return definitions;
}

}  // namespace tpmon::definitions
