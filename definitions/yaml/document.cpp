#include "definitions/yaml/document.hpp"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <cctype>
#include <sstream>

namespace tpmon::definitions {
namespace {

// yaml-cpp takes some hundreds of bytes for each value, so the marks that could start one are counted first.
void check_size(const std::string& text) {
  constexpr std::size_t most_marks = 500'000;
  YAML::Mark place;
  std::size_t marks = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool stands_alone = std::isspace(static_cast<unsigned char>(text[i + 1])) != 0;
    if (text[i] == '\n') ++place.line;
    if (std::string_view(stands_alone ? ",[{:-?." : ",[{:").find(text[i]) != std::string_view::npos) ++marks;
    if (marks > most_marks) throw YAML::Exception(place, "the file has more than 500,000 values");
  }
}

// Refuses whatever follows the first document. YAML::Load would ignore it, and YAML::LoadAll never gets past a
// stray comma, from which it makes empty documents until memory runs out.
class OneDocument : public YAML::EventHandler {
 public:
  using Style = YAML::EmitterStyle::value;

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == start_) throw YAML::Exception(mark, "a comma or another mark stands outside any value");
    later_ = start_ >= 0;
    start_ = mark.pos;
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    value(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, Style) override { value(mark); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, Style) override { value(mark); }
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}
  void OnDocumentEnd() override {}

 private:
  void value(const YAML::Mark& mark) const {
    if (later_) throw YAML::Exception(mark, "the file holds a second YAML document");
  }

  int start_ = -1;
  bool later_ = false;
};

}  // namespace

YAML::Node load_yaml_document(const std::string& text) try {
  check_size(text);
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (OneDocument only; parser.HandleNextDocument(only);) {
  }
  return YAML::Load(text);
} catch (const YAML::DeepRecursion& error) {
  throw YAML::Exception(error.mark, "values are nested too deeply");
}

}  // namespace tpmon::definitions
