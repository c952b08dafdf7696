// Usage: describe DIRECTORY     writes man1/ and tpmon.bash there

#include "describe.hpp"

#include <filesystem>
#include <fstream>

namespace {

bool write(const std::filesystem::path& path, const std::string& text) {
  return static_cast<bool>(std::ofstream(path) << text << std::flush);
}

}  // namespace

int main(int count, char** words) {
  using namespace tpmon::packaging;
  if (count != 2) return 2;
  const std::filesystem::path directory = words[1];
  std::filesystem::create_directories(directory / "man1");
  const auto commands = tpmon::cli::all_commands();
  for (const auto& command : commands) {
    if (!write(directory / "man1" / (page_name(command) + ".1"), manual_page(command))) return 1;
  }
  const bool written = write(directory / "man1/tpmon.1", overview_page(commands)) &&
                       write(directory / "tpmon.bash", bash_completion(commands));
  return written ? 0 : 1;
}
