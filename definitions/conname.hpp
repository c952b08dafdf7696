#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpmon::definitions {

struct Endpoint {
  std::string host;
  int port = 1414;

  [[nodiscard]] std::string text() const { return host + "(" + std::to_string(port) + ")"; }
};

// MQ's list of HOST or HOST(PORT), with commas between. Throws Error(Reason::usage).
std::vector<Endpoint> parse_conname(std::string_view text);

}  // namespace tpmon::definitions
