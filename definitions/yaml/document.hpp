#pragma once

// From a file's text to yaml-cpp's tree, within the limits on its size.

#include <yaml-cpp/yaml.h>

#include <string>

namespace tpmon::definitions {

// The one document of the text. Throws YAML::Exception, with the place.
YAML::Node load_yaml_document(const std::string& text);

}  // namespace tpmon::definitions
