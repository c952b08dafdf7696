#pragma once

// A test's directory with tpmon installed in it, and nothing of the build on its paths.

#include "tests/support/system.hpp"

namespace tpmon::test {

class Installed : public System {
 protected:
  Installed() : System(Server::shared()) {
    ok("cmake --install '" BUILD_DIR "' --prefix \"$PWD/prefix\"");
    // The drivers are the user's own, and Debian's Python has one.
    ok("ln -s '" BUILD_DIR "/clients/node_modules' .; mkdir drivers; ln -s /usr/bin/python3 drivers");
  }

  const std::string from_prefix =
      "set -e; unset TPMON_DATABASE; prefix=$PWD/prefix; export PATH=$prefix/bin:$PWD/drivers:${PATH#*:} "
      "CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib\n";
};

struct Block {
  std::string language;
  std::string text;
  std::string lead;  // The last line of prose before it.
};

// The code blocks of a page of the manual.
inline std::vector<Block> blocks_of(const std::string& page) {
  std::istringstream lines(read_file(SOURCE_DIR "/" + page));
  std::vector<Block> blocks;
  std::string lead;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("```")) {
      if (!line.empty()) lead = line;
      continue;
    }
    Block& block = blocks.emplace_back(Block{line.substr(3), "", std::exchange(lead, "")});
    while (std::getline(lines, line) && line != "```") block.text += line + "\n";
  }
  return blocks;
}

// The one that holds this text.
inline std::string block_with(const std::string& page, const std::string& text) {
  for (const Block& block : blocks_of(page)) {
    if (block.text.find(text) != std::string::npos) return block.text;
  }
  throw std::runtime_error(page + " has no block with " + text);
}

// The README's commands from the install on.
inline std::string first_system() {
  const std::string start = block_with("README.md", "tpmon init");
  return start.substr(start.find("tpmon init")) + block_with("README.md", "cd ~/hello");
}

}  // namespace tpmon::test
