#pragma once

// What the readers of definitions and of layouts share: a walk of a YAML file that reports each mistake with its
// line.

#include <yaml-cpp/yaml.h>

#include <functional>
#include <string>
#include <vector>

#include "definitions/diagnostics.hpp"

namespace tpmon::definitions {

class YamlWalker {
 protected:
  struct Entry {
    std::string key;
    int line;
    YAML::Node value;
  };

  explicit YamlWalker(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  std::vector<Entry> entries(const Entry& parent);
  // One item may stand without its list.
  std::vector<Entry> items(const Entry& parent);
  std::string scalar(const Entry& entry);
  void refuse_key(const Entry& entry, const std::vector<std::string>& known);

  Diagnostics& diagnostics_;

 private:
  void visit(const YAML::Node& node);

  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

// Gives `read` the text's document, unless that is unsound.
void walk_yaml(const std::string& text, Diagnostics& diagnostics,
               const std::function<void(const YAML::Node&)>& read);

}  // namespace tpmon::definitions
