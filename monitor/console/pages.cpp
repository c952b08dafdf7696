#include "monitor/console/pages.hpp"

#include <filesystem>

namespace tpmon::console {

Response page(const std::string& path) {
  static const std::map<std::string, std::string_view> files{
#include "pages.inc"
  };
  static const std::map<std::string, std::string> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const auto file = path.starts_with('/') ? files.find(path == "/" ? "index.html" : path.substr(1)) : files.end();
  if (file == files.end()) return {404, "There is no such page.\n"};
  return {200, std::string(file->second),
          types.at(std::filesystem::path(file->first).extension()) + "; charset=utf-8"};
}

}  // namespace tpmon::console
